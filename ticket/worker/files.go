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
	"unicode/utf8"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/ticket"
)

const (
	maxReadFile  = 256 << 20
	maxEditFile  = 8 << 20
	maxLine      = 2000
	defaultLines = 500
	bom          = "\uFEFF"
)

// files is the file tools. They run in the daemon, outside any sandbox, so
// every path goes through root.
type files struct {
	root  *os.Root
	limit func() int // the most bytes to show at once
}

type readArguments struct {
	Path   string `json:"path"`
	Offset int    `json:"offset,omitempty" jsonschema:"the first line to show, from 1"`
	Limit  int    `json:"limit,omitempty" jsonschema:"how many lines; 500 if left out"`
}

type writeArguments struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

type editArguments struct {
	Path string `json:"path"`
	Old  string `json:"old_string" jsonschema:"the exact text to replace, without line numbers"`
	New  string `json:"new_string"`
	All  bool   `json:"replace_all,omitempty" jsonschema:"replace every match; otherwise there must be exactly one"`
}

// UnmarshalJSON refuses a call without new_string, which would delete the match.
func (a *editArguments) UnmarshalJSON(data []byte) error {
	var given struct {
		New *string `json:"new_string"`
	}
	if json.Unmarshal(data, &given) == nil && given.New == nil {
		return errors.New(`new_string is missing; to delete the text, give ""`)
	}
	type fields editArguments
	return json.Unmarshal(data, (*fields)(a))
}

func (f files) tools() []ticket.Tool {
	return []ticket.Tool{
		fileTool("read_file", "Show a page of a text file in your directory, with line numbers.", f.read),
		fileTool("write_file", "Create or replace a file in your directory, and any folders that it needs.", f.write),
		fileTool("edit_file", "Replace exact text in a file in your directory.", f.edit),
	}
}

// fileTool makes a Tool whose every failure is for the model to deal with.
func fileTool[T any](name, description string, do func(T) (string, error)) ticket.Tool {
	return ticket.NewTool(name, description, func(_ context.Context, arguments T) (string, error) {
		text, err := do(arguments)
		if err != nil {
			return "", ticket.Refusal(err.Error())
		}
		return text, nil
	})
}

// open opens a regular file of at most limit bytes. It never blocks, even on a FIFO.
func (f files) open(path string, flag int, limit int64) (*os.File, error) {
	name := filepath.Clean(path)
	if rel, err := filepath.Rel(f.root.Name(), name); err == nil {
		name = rel
	}
	switch {
	case path == "":
		return nil, errors.New("the path is empty")
	case !filepath.IsLocal(name):
		return nil, fmt.Errorf("%s is outside your directory", path)
	case flag&os.O_CREATE != 0:
		if err := f.root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return nil, err
		}
	}
	file, err := f.root.OpenFile(name, flag|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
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
	if start, _ := r.Peek(8 << 10); bytes.IndexByte(start, 0) >= 0 { // a read error recurs below
		return "", fmt.Errorf("%s is not UTF-8 text; inspect it with shell", a.Path)
	}
	first, count, limit := max(a.Offset, 1), cmp.Or(max(a.Limit, 0), defaultLines), f.limit()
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
		text := a.Content
		if text == "" && old != "" {
			return "", fmt.Errorf("content is empty, so %s is unchanged; to empty it, use shell", a.Path)
		}
		if !utf8.ValidString(old) && strings.Contains(text, "\uFFFD") {
			return "", fmt.Errorf("%s is not UTF-8, and the content has U+FFFD in place of its bytes, so it is unchanged; use edit_file or shell", a.Path)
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
