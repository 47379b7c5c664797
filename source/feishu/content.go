package feishu

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/superagent/superagent/source"
)

// attachmentScheme starts the reference by which a file, an image or a bundle of
// forwarded messages is found: the message's id and, for an image, "/" and its key.
const attachmentScheme = "feishu:"

var (
	placeholderPattern = regexp.MustCompile(`@_(?:user_\d+|all)`)
	commandPattern     = regexp.MustCompile(`(?im)^[ \t]*/superagent(?:$|[^\w/.-])`)
	fencePattern       = regexp.MustCompile("(?s)```.*?(?:```|$)")
	imageKeyPattern    = regexp.MustCompile(`^img_[\w-]{1,120}$`)
	webAddressPattern  = regexp.MustCompile(`(?i)^https?://\S+`)
)

// content holds the fields of every type of message that are read.
type content struct {
	Text      string          `json:"text"`
	Title     string          `json:"title"`
	Rows      json.RawMessage `json:"content"`
	RowsV2    json.RawMessage `json:"content_v2"`
	CardRows  json.RawMessage `json:"elements"`
	FileKey   string          `json:"file_key"`
	ImageKey  string          `json:"image_key"`
	FileName  string          `json:"file_name"`
	PlaceName string          `json:"name"`
	Summary   string          `json:"summary"`
}

// element is one piece of a row of rich text.
type element struct {
	Tag      string `json:"tag"`
	Text     string `json:"text"`
	Href     string `json:"href"`
	UserID   string `json:"user_id"`
	UserName string `json:"user_name"`
	Language string `json:"language"`
	Emoji    string `json:"emoji_type"`
	ImageKey string `json:"image_key"`
}

// reader turns one message into the text that a person sees.
type reader struct {
	self     Bot
	id       string             // the message's
	mentions map[string]mention // by placeholder and by id
	out      strings.Builder
	// apart is set after a mention, which the next word must not touch.
	apart     bool
	addressed bool
}

// read returns a message's text, and whether it mentions the bot or gives it a
// command. What can't be shown as text is described in brackets.
func read(m message, self Bot) (text string, addressed bool) {
	r := &reader{self: self, id: m.ID, mentions: map[string]mention{}}
	for _, who := range m.Mentions {
		r.mentions[who.Key], r.mentions[string(who.ID)] = who, who
		r.addressed = r.addressed || self.is(string(who.ID))
	}
	delete(r.mentions, "")
	r.message(m)
	text = strings.TrimSpace(source.Clip(source.Visible(r.out.String()), source.MaxText))
	typed := m.Type == "text" || m.Type == "post"
	return text, r.addressed || typed && commandPattern.MatchString(fencePattern.ReplaceAllString(text, "·"))
}

func decodeContent(raw string) (c content) {
	_ = json.Unmarshal([]byte(raw), &c) // a field of another shape is skipped, and the rest is read
	return c
}

func (r *reader) message(m message) {
	c := decodeContent(m.Body.Content)
	switch m.Type {
	case "text":
		r.prose(c.Text)
	case "post":
		r.rich(c, m.Body.Content)
	case "interactive":
		r.card(m.Body.Content)
		if r.out.Len() == 0 { // Feishu has flattened it into the form of a post
			r.rich(c, m.Body.Content)
		}
	case "image":
		r.image(c.ImageKey)
	case "file", "folder", "audio":
		r.describe(m.Type, c.FileName+" "+attachmentScheme+m.ID)
	case "merge_forward":
		r.describe("forwarded messages", attachmentScheme+m.ID)
	case "media":
		r.describe("video", c.FileName+" "+attachmentScheme+m.ID)
	default:
		r.describe(strings.ReplaceAll(cmp.Or(m.Type, "unknown"), "_", " "), cmp.Or(c.FileName, c.PlaceName, c.Summary))
	}
	if r.out.Len() == 0 {
		r.describe(m.Type+" message with no readable text", "")
	}
}

// rich reads a post or a card, which may be wrapped in one object per locale.
func (r *reader) rich(c content, raw string) {
	rows := c.rows()
	if len(rows) == 0 && c.Title == "" {
		var locales map[string]content
		_ = json.Unmarshal([]byte(raw), &locales) // as in decodeContent
		for _, locale := range slices.Concat([]string{"zh_cn", "en_us"}, slices.Sorted(maps.Keys(locales))) {
			c = locales[locale]
			if rows = c.rows(); len(rows) > 0 || c.Title != "" {
				break
			}
		}
	}
	if c.Title != "" {
		r.prose(c.Title + "\n")
	}
	for _, row := range rows {
		for _, e := range row {
			r.element(e)
		}
		r.endLine()
	}
}

func (c content) rows() (rows [][]element) {
	for _, raw := range []json.RawMessage{c.RowsV2, c.Rows, c.CardRows} {
		_ = json.Unmarshal(raw, &rows) // as in decodeContent
		if slices.ContainsFunc(rows, func(row []element) bool { return len(row) > 0 }) {
			return rows
		}
	}
	return nil
}

func (r *reader) element(e element) {
	switch e.Tag {
	case "a":
		r.write(e.Text)
		r.address(e.Href)
	case "at":
		r.mention(e.UserID, e.UserName)
	case "code_block":
		r.code(strings.ToLower(e.Language), e.Text)
	case "md":
		r.markdown(e.Text)
	case "hr":
		r.write("---")
	case "img":
		r.image(e.ImageKey)
	case "media":
		r.describe("video", "")
	case "emotion":
		r.describe("emoji", e.Emoji)
	default:
		if r.prose(e.Text); e.Text == "" && e.Tag != "text" {
			r.describe(e.Tag, "")
		}
	}
}

func (r *reader) full() bool { return r.out.Len() > source.MaxText }

func (r *reader) write(s string) {
	if s == "" || r.full() {
		return
	}
	if r.apart && !strings.ContainsAny(s[:1], " \n\t,:.!?") {
		r.out.WriteByte(' ')
	}
	r.apart = false
	r.out.WriteString(s)
}

func (r *reader) endsWith(s string) bool {
	return r.out.Len() == 0 || strings.HasSuffix(r.out.String(), s)
}

func (r *reader) endLine() {
	if !r.endsWith("\n") {
		r.write("\n")
	}
}

// prose writes text with its placeholders resolved. Names are not read again,
// so one can't pass for a placeholder.
func (r *reader) prose(text string) {
	at := 0
	for _, span := range placeholderPattern.FindAllStringIndex(text, -1) {
		if key := text[span[0]:span[1]]; key == "@_all" || r.mentions[key].Key != "" {
			r.write(text[at:span[0]])
			r.mention(key, "")
			at = span[1]
		}
	}
	r.write(text[at:])
}

// mention writes a mention as one word. id is a placeholder or an open_id.
func (r *reader) mention(id, name string) {
	if who, ok := r.mentions[id]; ok {
		id, name = cmp.Or(string(who.ID), id), cmp.Or(who.Name, name)
	}
	switch {
	case id == "@_all", id == "all":
		name = "all"
	case r.self.is(id):
		r.addressed, name = true, cmp.Or(r.self.Name, name)
	}
	if !r.endsWith(" ") && !r.endsWith("\n") {
		r.write(" ")
	}
	r.write("@" + cmp.Or(strings.Join(strings.Fields(source.Visible(name)), "-"), "someone"))
	r.apart = true
}

// address follows a link's label with where it leads, unless the label says so.
func (r *reader) address(href string) {
	if href = webAddressPattern.FindString(href); href != "" && !strings.HasSuffix(r.out.String(), href) {
		r.write(" (" + href + ")")
	}
}

func (r *reader) code(language, text string) {
	r.endLine()
	r.write("```" + source.Clip(strings.Join(strings.Fields(language), ""), 20) + "\n" + strings.TrimSuffix(text, "\n") + "\n```\n")
}

func (r *reader) image(key string) {
	if !imageKeyPattern.MatchString(key) {
		r.describe("image", "")
		return
	}
	r.describe("image", attachmentScheme+r.id+"/"+key)
}

func (r *reader) describe(what, detail string) {
	if detail = strings.Join(strings.Fields(detail), " "); detail != "" {
		what += ": " + detail
	}
	r.write("[" + what + "]")
}
