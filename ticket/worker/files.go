package worker

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/superagent/superagent/eval/llm"
	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
	"github.com/superagent/superagent/ticket/internal/disk"
	"github.com/superagent/superagent/ticket/workspace"
)

const (
	maxReadFile  = 256 << 20
	maxEditFile  = 8 << 20
	maxLine      = 2000
	defaultLines = 500
	bom          = "\uFEFF"
)

// files is the file tools. They run in the daemon, outside any sandbox, so
// every path goes through one of the roots.
type files struct {
	session   *session
	ws        *workspace.Workspace
	work, tmp *os.Root
	// tmpPath is where commands see tmp.
	tmpPath string
}

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"the first line to show, from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"how many lines; 500 if left out"`
}

type writeArguments struct {
	Path    string      `json:"path"`
	Content fileContent `json:"content"`
}

// fileContent also takes a JSON file's content when it comes unquoted.
type fileContent string

func (c *fileContent) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(c))
	}
	var text bytes.Buffer
	err := json.Indent(&text, data, "", "  ")
	*c = fileContent(text.String() + "\n")
	return err
}

type editArguments struct {
	Path string `json:"path"`
	Old  string `json:"old_string" jsonschema:"the exact text to replace, without line numbers"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all,omitempty" jsonschema:"replace every match; otherwise there must be exactly one"`
}

func (f files) tools() []ticket.Tool {
	return []ticket.Tool{
		fileTool(f.ws, "read_file", "Show a page of a text file, with line numbers, or an image.", f.read),
		fileTool(f.ws, "write_file", "Create or replace a file, and any folders that it needs.", f.write),
		fileTool(f.ws, "edit_file", "Replace exact text in a file.", f.edit),
	}
}

// fileTool makes a Tool whose every failure is for the model to deal with.
func fileTool[T any](ws *workspace.Workspace, name, description string, do func(T) (string, error)) ticket.Tool {
	return ticket.NewTool(name, description, func(ctx context.Context, arguments T) (string, error) {
		if err := ws.AwaitSetUp(ctx); err != nil {
			return "", err
		}
		text, err := do(arguments)
		if err != nil {
			return "", ticket.Refusal(err.Error())
		}
		return text, nil
	})
}

// locate returns the root that holds a path, and its name there.
func (f files) locate(path string) (*os.Root, string, error) {
	if path == "" {
		return nil, "", errors.New("the path is empty")
	}
	if filepath.IsLocal(path) {
		return f.work, filepath.Clean(path), nil
	}
	if name, ok := below(f.ws.Dir(), path); ok {
		return f.work, name, nil
	}
	if name, ok := below(f.tmpPath, path); ok {
		return f.tmp, name, nil
	}
	return nil, "", fmt.Errorf("%s is outside your directory and %s; use shell", path, f.tmpPath)
}

func below(dir, path string) (name string, ok bool) {
	name, err := filepath.Rel(dir, path)
	return name, err == nil && filepath.IsLocal(name)
}

// open opens a regular file of at most limit bytes. It never blocks, even on a FIFO.
func (f files) open(path string, flag int, limit int64) (*os.File, error) {
	root, name, err := f.locate(path)
	if err == nil && flag&os.O_CREATE != 0 {
		err = disk.MkdirAll(root, filepath.Dir(name))
	}
	if err != nil {
		return nil, err
	}
	file, err := root.OpenFile(name, flag|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && flag&os.O_CREATE != 0 {
		err = disk.AdoptFile(root, file)
	}
	switch {
	case err != nil:
	case info.IsDir():
		err = fmt.Errorf("%s is a folder; list it with shell", path)
	case !info.Mode().IsRegular():
		err = fmt.Errorf("%s is not a regular file", path)
	case info.Size() > limit:
		err = fmt.Errorf("%s is over %d MiB; use shell", path, limit>>20)
	default:
		return file, nil
	}
	return nil, errors.Join(err, file.Close())
}

func (f files) read(a readArguments) (string, error) {
	file, err := f.open(a.Path, os.O_RDONLY, maxReadFile)
	if err != nil {
		return "", err
	}
	defer file.Close()
	r := bufio.NewReaderSize(io.LimitReader(file, maxReadFile), 32<<10)
	start, _ := r.Peek(sniffed) // a read error recurs below
	_, notImage := llm.NewImage(start)
	switch {
	case notImage == nil:
		return f.show(a.Path, r)
	case isBinary(string(start)):
		return "", fmt.Errorf("%s is not UTF-8 text, nor a PNG, JPEG, GIF or WebP image; inspect it with shell", a.Path)
	}
	first := max(a.Offset, 1)
	count := cmp.Or(max(a.Limit, 0), defaultLines)
	limit := f.session.outputLimit()
	var page strings.Builder
	var caveat string
	for n := 1; ; n++ {
		raw, more, err := r.ReadLine()
		switch {
		case errors.Is(err, io.EOF) && page.Len() == 0:
			return fmt.Sprintf("[the file has %d lines]", n-1), nil
		case errors.Is(err, io.EOF):
			return page.String() + caveat, nil
		case err != nil:
			return "", err
		case n >= first:
			text := string(raw)
			if n == 1 {
				text = strings.TrimPrefix(text, bom)
			}
			shown := source.Visible(source.Clip(text, maxLine))
			line := fmt.Sprintf("%d\t%s\n", n, shown)
			if n > first && (n-first >= count || page.Len()+len(line) > limit) {
				return page.String() + caveat + fmt.Sprintf("[more follows: continue at offset %d]", n), nil
			}
			page.WriteString(line)
			if caveat == "" && shown != text {
				caveat = fmt.Sprintf("[line %d is not shown exactly: it is very long, or has invisible or undecodable characters. Use edit_file, since write_file would lose them]\n", n)
			}
		}
		for more { // the rest of a very long line
			_, more, _ = r.ReadLine()
		}
	}
}

// show gives the model an image.
func (f files) show(path string, r io.Reader) (string, error) {
	if !f.session.cfg.Model.TakesImages() {
		return "", fmt.Errorf("%s is an image, and your model takes no images, so you have not seen it", path)
	}
	data, err := io.ReadAll(io.LimitReader(r, llm.MaxImage+1))
	if err != nil {
		return "", err
	}
	image, err := llm.NewImage(data)
	if err != nil {
		return "", fmt.Errorf("%s is an image of over %d KiB; crop it or scale it down", path, llm.MaxImage>>10)
	}
	name, err := f.session.album.save(image)
	if err != nil {
		return "", err
	}
	f.session.outcome.image = name
	return fmt.Sprintf("[%s: %s, %d bytes, SHA-256 %.12s]", path, image.MediaType, len(data), name), nil
}

// rewrite replaces a file's content with what change makes of it. Writing in
// place keeps the file's mode and links.
func (f files) rewrite(path string, flag int, change func(old string) (string, error)) error {
	file, err := f.open(path, os.O_RDWR|flag, maxEditFile)
	if err != nil {
		return err
	}
	defer file.Close()
	old, err := io.ReadAll(io.LimitReader(file, maxEditFile))
	if err != nil {
		return err
	}
	text, err := change(string(old))
	if err != nil {
		return err
	}
	if err := overwrite(file, []byte(text)); err != nil { // as on a full disk
		if overwrite(file, old) != nil {
			return fmt.Errorf("%w; %s may be damaged", err, path)
		}
		return fmt.Errorf("%w; %s is unchanged", err, path)
	}
	return file.Close()
}

func overwrite(file *os.File, content []byte) error {
	if _, err := file.WriteAt(content, 0); err != nil {
		return err
	}
	return file.Truncate(int64(len(content)))
}

// write keeps a replaced file's line ends and byte order mark, which the model
// can't see.
func (f files) write(a writeArguments) (string, error) {
	err := f.rewrite(a.Path, os.O_CREATE, func(old string) (string, error) {
		text := string(a.Content)
		if text == "" && old != "" {
			return "", fmt.Errorf("content is empty, so %s is unchanged; to empty it, use shell", a.Path)
		}
		if err := checkEncoding(a.Path, old, text); err != nil {
			return "", err
		}
		if usesCRLF(old, 0) {
			text = toCRLF(text)
		}
		if strings.HasPrefix(old, bom) {
			text = bom + strings.TrimPrefix(text, bom)
		}
		return text, nil
	})
	return fmt.Sprintf("Wrote %d bytes to %s.", len(a.Content), a.Path), err
}

func (f files) edit(a editArguments) (string, error) {
	var matches int
	err := f.rewrite(a.Path, 0, func(old string) (text string, err error) {
		text, matches, err = replace(old, a)
		return text, err
	})
	return fmt.Sprintf("Edited %s. Replacements: %d.", a.Path, matches), err
}
