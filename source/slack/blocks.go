package slack

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// block is any Block Kit block, element or text object.
type block struct {
	Type      string     `json:"type"`
	Text      blockText  `json:"text"`
	Elements  []block    `json:"elements"`
	Fields    []block    `json:"fields"`
	URL       string     `json:"url"`
	UserID    string     `json:"user_id"`
	ChannelID string     `json:"channel_id"`
	Name      string     `json:"name"`
	Range     string     `json:"range"`
	Fallback  string     `json:"fallback"`
	Style     blockStyle `json:"style"`
	// Value is a colour's. A button's is hidden from readers.
	Value string `json:"value"`
	// Indent and Offset are a list's level, and how many numbers it skips.
	Indent int       `json:"indent"`
	Offset int       `json:"offset"`
	Rows   [][]block `json:"rows"`
}

// blockStyle is an object for text, and a string for a list.
type blockStyle struct {
	Code, Strike bool
	list         string
}

func (s *blockStyle) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return decode(data, &s.list)
	}
	type object blockStyle
	return decode(data, (*object)(s))
}

// blockText is a string in an element, and a text object in a block.
type blockText struct{ Type, Text string }

func (t *blockText) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return decode(data, &t.Text)
	}
	type object blockText
	return decode(data, (*object)(t))
}

// attachment is a forwarded message, a link's preview, or an app's card.
type attachment struct {
	Author  string `json:"author_name"`
	Pretext string `json:"pretext"`
	Title   string `json:"title"`
	Text    string `json:"text"`
	Fields  []struct {
		Title string `json:"title"`
		Value string `json:"value"`
	} `json:"fields"`
	Blocks  []block `json:"blocks"`
	FromURL string  `json:"from_url"`
	Shared  bool    `json:"is_share"`
}

var escaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// Escape returns text as mrkdwn in which nothing is a mention or a link's markup.
func Escape(text string) string { return escaper.Replace(text) }

// mrkdwn returns what Slack shows of the message. Beside blocks, the text is
// only for notifications, and so is left out. Attachments become quotes, but
// for links' previews, which nobody in the chat wrote.
func (m *message) mrkdwn() string {
	text := m.Text
	if len(m.Blocks) > 0 {
		text = join(m.Blocks, "\n", 0)
	}
	parts := []string{text}
	for _, a := range m.Attachments {
		if a.FromURL != "" && !a.Shared {
			continue
		}
		card := []string{Escape(a.Author), a.Pretext, a.Title, a.Text, join(a.Blocks, "\n", 0)}
		for _, f := range a.Fields {
			card = append(card, f.Title+": "+f.Value)
		}
		parts = append(parts, quote(lines(card)))
	}
	for _, f := range m.Files {
		parts = append(parts, "[file: "+Escape(strings.TrimSpace(oneLine(f.Name)+" "+f.Permalink))+"]")
	}
	return lines(parts)
}

func lines(parts []string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), "\n")
}

func quote(text string) string {
	if text == "" {
		return ""
	}
	return "&gt; " + strings.ReplaceAll(text, "\n", "\n&gt; ")
}

// maxDepth is well above the four levels that Slack's blocks have.
const maxDepth = 10

func join(blocks []block, separator string, depth int) string {
	if depth > maxDepth {
		return ""
	}
	var parts []string
	for _, b := range blocks {
		text := b.mrkdwn(depth + 1)
		if separator != "" {
			text = strings.TrimSuffix(text, "\n")
		}
		if b.Style.Code {
			text = "`" + strings.ReplaceAll(text, "`", literalTick) + "`"
		}
		if b.Style.Strike && text != "" {
			text = "~~" + text + "~~"
		}
		if text != "" {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, separator)
}

func (b block) mrkdwn(depth int) string {
	switch b.Type {
	case "rich_text_section":
		return join(b.Elements, "", depth)
	case "rich_text_quote":
		return quote(join(b.Elements, "", depth))
	case "rich_text_preformatted":
		return "```\n" + strings.ReplaceAll(join(b.Elements, "", depth), "`", literalTick) + "\n```"
	case "rich_text_list":
		return b.list(depth)
	case "table":
		return b.table(depth)
	case "color":
		return Escape(b.Value)
	case "text": // rich text marks code by a style, so a backtick is only that
		return strings.ReplaceAll(Escape(b.Text.Text), "`", literalTick)
	case "user":
		return "<@" + Escape(b.UserID) + ">"
	case "channel":
		return "<#" + Escape(b.ChannelID) + ">"
	case "usergroup":
		return "@group"
	case "broadcast":
		return "@" + Escape(b.Range)
	case "emoji":
		return ":" + Escape(b.Name) + ":"
	case "date":
		return Escape(b.Fallback)
	}
	text := b.Text.Text
	if cmp.Or(b.Text.Type, b.Type) != "mrkdwn" {
		text = Escape(text)
	}
	if strings.Contains(b.URL, ":") && !strings.ContainsAny(b.URL[:1], "@#!") {
		text = "<" + Escape(strings.ReplaceAll(b.URL, "|", "%7C")) + "|" + oneLine(text) + ">"
	}
	return lines([]string{text, join(b.Fields, "\n", depth), join(b.Elements, "\n", depth)})
}

// maxIndent is the deepest level of a list that Slack shows.
const maxIndent = 8

func (b block) list(depth int) string {
	indent := strings.Repeat("   ", min(max(b.Indent, 0), maxIndent))
	var items []string
	for i := range b.Elements {
		marker := "- "
		if b.Style.list == "ordered" {
			marker = strconv.Itoa(b.Offset+i+1) + ". "
		}
		items = append(items, indent+marker+join(b.Elements[i:i+1], "\n", depth))
	}
	return lines(items)
}

func (b block) table(depth int) string {
	var rows []string
	for _, row := range b.Rows {
		cells := make([]string, len(row))
		for i := range row {
			cells[i] = strings.ReplaceAll(join(row[i:i+1], "\n", depth), "\n", " ")
		}
		rows = append(rows, "| "+strings.Join(cells, " | ")+" |")
	}
	return lines(rows)
}
