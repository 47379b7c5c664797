package worker

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/superagent/superagent/eval/llm"
)

const (
	// maxImageBytes bounds the images that a conversation holds at once.
	maxImageBytes = 32 << 20
	imageGone     = "\n[The image is no longer shown. Read it again if you need it.]"
)

// album is the folder of the images in a ticket's conversation, out of the reach
// of commands. The transcript holds only their names, so it stays small.
type album string

func (a album) path(name string) string { return filepath.Join(string(a), filepath.Base(name)) }

func imageName(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// save keeps an image, and returns its name.
func (a album) save(image llm.Image) (string, error) {
	if err := os.MkdirAll(string(a), 0o700); err != nil {
		return "", err
	}
	name := imageName(image.Data)
	return name, os.WriteFile(a.path(name), image.Data, 0o600)
}

// load gives an item the image that it names. One that is gone, as after a move
// to another machine, is replaced by a note.
func (a album) load(it item) item {
	if it.Image == "" {
		return it
	}
	data, err := os.ReadFile(a.path(it.Image))
	if err != nil || imageName(data) != it.Image {
		return it.withoutImage()
	}
	image, err := llm.NewImage(data)
	if err != nil {
		return it.withoutImage()
	}
	it.Images = []llm.Image{image}
	return it
}

// keepOnly removes the images that no item names. Any that it can't remove goes
// with the ticket's directory.
func (a album) keepOnly(items []item) {
	entries, _ := os.ReadDir(string(a))
	for _, e := range entries {
		if !slices.ContainsFunc(items, func(it item) bool { return it.Image == e.Name() }) {
			_ = os.Remove(a.path(e.Name()))
		}
	}
}

func (it item) withoutImage() item {
	if it.Image != "" {
		it.Content += imageGone
	}
	it.Image = ""
	it.Images = nil
	return it
}

// limitImages drops the oldest images once there are too many bytes of them. It
// frees half of the room, since each drop costs the provider's cache.
func limitImages(items []item) {
	size := func(it item) int {
		if len(it.Images) == 0 {
			return 0
		}
		return len(it.Images[0].Data)
	}
	total := 0
	for _, it := range items {
		total += size(it)
	}
	if total <= maxImageBytes {
		return
	}
	for i := 0; total > maxImageBytes/2; i++ {
		total -= size(items[i])
		items[i] = items[i].withoutImage()
	}
}
