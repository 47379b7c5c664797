package acp

import (
	"encoding/base64"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/ticket/internal/picture"
)

// blocks returns a prompt of text and the images among files, where both the agent
// and the model take images.
func (r *run) blocks(text string, files []attach.File) []sdk.ContentBlock {
	blocks := []sdk.ContentBlock{sdk.TextBlock(text)}
	for _, p := range picture.Among(r.ws, files, r.takesImages && r.cfg.Model.TakesImages()) {
		blocks = append(blocks, sdk.TextBlock("\nHost: "+p.Caption))
		if p.Image != nil {
			blocks = append(blocks, sdk.ImageBlock(base64.StdEncoding.EncodeToString(p.Image.Data), p.Image.MediaType))
		}
	}
	return blocks
}
