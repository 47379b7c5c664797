package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/attach"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
)

// Each attachment has a folder of its own below the temporary one, and so is out of
// reach of any commit. Commands may write there, so every path goes through an os.Root.
const (
	attachmentsDir = "attachments"
	maxDownloads   = 4 // at once
)

var (
	unsafeInName = regexp.MustCompile(`[^\pL\pN._-]+`)
	// Some agents tell an image by its name alone.
	imageSuffixes = map[string]string{"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp"}
)

func folderOf(f attach.File) string {
	sum := sha256.Sum256([]byte(f.Link))
	return fmt.Sprintf("%s/%x", attachmentsDir, sum[:6])
}

func fileName(given string, data []byte) string {
	name := []rune(strings.Trim(unsafeInName.ReplaceAllString(given, "_"), "._-"))
	safe := cmp.Or(string(name[max(len(name)-60, 0):]), "attachment") // the end says what kind it is
	suffix := imageSuffixes[http.DetectContentType(data)]
	if strings.HasSuffix(strings.ToLower(safe), suffix) {
		return safe
	}
	return safe + suffix
}

// withAttachments saves an Assignment's attachments, and fills in where they are.
func (w *Workspace) withAttachments(ctx context.Context, a ticket.Assignment) ticket.Assignment {
	if len(a.Attachments) == 0 {
		return a
	}
	a.Attachments = w.saveAttachments(ctx, a.Attachments)
	a.Inputs = slices.Clone(a.Inputs)
	for i, in := range a.Inputs {
		a.Inputs[i].Attachments = attach.Of(a.Attachments, in.Seq)
	}
	return a
}

func (h host) Inputs(ctx context.Context) ([]ticket.Input, error) {
	inputs, err := h.Host.Inputs(ctx)
	for i, in := range inputs {
		inputs[i].Attachments = h.w.saveAttachments(ctx, in.Attachments)
	}
	return inputs, err
}

// saveAttachments returns the files, each with its Path or the reason why it is Unread.
func (w *Workspace) saveAttachments(ctx context.Context, files []attach.File) []attach.File {
	files = slices.Clone(files)
	var group errgroup.Group
	group.SetLimit(maxDownloads)
	for i := range files {
		f := &files[i]
		if f.Unread != "" {
			continue
		}
		group.Go(func() error {
			name, err := w.saveAttachment(ctx, *f)
			if err != nil {
				f.Unread = source.Clip(err.Error(), 500)
			} else {
				f.Path = path.Join(cmp.Or(w.place.Tmp, w.layout.Tmp), name)
			}
			return nil
		})
	}
	_ = group.Wait() // none fails
	return files
}

// saveAttachment downloads a file unless it is there, and returns its name in the temporary folder.
func (w *Workspace) saveAttachment(ctx context.Context, f attach.File) (string, error) {
	tmp, err := os.OpenRoot(w.layout.Tmp)
	if err != nil {
		return "", err
	}
	defer tmp.Close()
	folder := folderOf(f)
	if name := soleEntry(tmp, folder); name != "" {
		return path.Join(folder, name), nil
	}
	encoded, err := w.host.Do(ctx, ticket.Action{Download: f.Link})
	if err != nil {
		return "", err
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return "", err
	}
	// It is written elsewhere first, so that a crash can't leave half of it in place.
	partial := folder + ".part"
	name := fileName(f.Name, data)
	if err := errors.Join(tmp.RemoveAll(partial), disk.MkdirAll(tmp, partial)); err != nil {
		return "", err
	}
	out, err := tmp.OpenFile(path.Join(partial, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", err
	}
	_, err = out.Write(data)
	if err = errors.Join(err, disk.AdoptFile(tmp, out), out.Close(), tmp.RemoveAll(folder)); err != nil {
		return "", err
	}
	return path.Join(folder, name), tmp.Rename(partial, folder)
}

// soleEntry returns the name of the only entry of a folder, or "".
func soleEntry(tmp *os.Root, folder string) string {
	dir, err := tmp.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return ""
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(2)
	if len(names) != 1 || unsafeInName.MatchString(names[0]) {
		return ""
	}
	return names[0]
}

// Attachment returns the content of one that has a Path. It never blocks, whatever
// a command has put in its place.
func (w *Workspace) Attachment(f attach.File) ([]byte, error) {
	tmp, err := os.OpenRoot(w.layout.Tmp)
	if err != nil {
		return nil, err
	}
	defer tmp.Close()
	in, err := tmp.OpenFile(path.Join(folderOf(f), path.Base(f.Path)), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, fmt.Errorf("%s is not a regular file", f.Path))
	}
	return io.ReadAll(io.LimitReader(in, attach.MaxBytes))
}
