package inbox

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/superagent/superagent/source"
)

const (
	// Name is the name of the [Source].
	Name = "inbox"
	// AnswerSuffix follows a request's file name in the name of its answer.
	AnswerSuffix = ".answer.md"
	// maxName leaves room for the suffix in a file name of 255 bytes.
	maxName = 255 - len(AnswerSuffix)
)

// notRequest matches answers and their copies, hidden files, and what editors,
// browsers, sed and file managers leave behind.
var notRequest = regexp.MustCompile(`(?i)^[.~]|^#.*#$|~$|\.answer\b.*\.md$|\.(tmp|temp|part|partial|filepart|crdownload|download|sw[a-px]|bak|orig|lock|save|kate-swp)$` +
	`|\.(tmp|save)[.-]\w[\w.]*$|___jb_\w+___$|^(4913|sed[a-z0-9]{6}|thumbs\.db|desktop\.ini)$`)

// AnswerName returns the name of the file, within the folder, that holds the
// answers on a Thread of the inbox.
func AnswerName(t source.Thread) (string, error) {
	name := t.ID[:max(strings.LastIndexByte(t.ID, '#'), 0)]
	if name != filepath.Base(name) || !filepath.IsLocal(name) {
		return "", source.Permanent(fmt.Errorf("%q is not a request in the inbox", t.ID), "")
	}
	return name + AnswerSuffix, nil
}
