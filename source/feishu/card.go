package feishu

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// maxCardDepth is well above the five levels of containers that Feishu allows.
const maxCardDepth = 20

// cardPart is a card in its author's JSON, version 1.0 or 2.0, or any part of one.
// Only what a reader sees is read: no callback values, tooltips or summaries.
type cardPart struct {
	Tag string `json:"tag"`
	// Source is how an event carries the whole card, as a string.
	Source string `json:"user_dsl"`

	Content string            `json:"content"`
	Locales map[string]string `json:"i18n_content"`
	Image   string            `json:"img_key"`

	Header   *cardPart  `json:"header"`
	Title    *cardPart  `json:"title"`
	Subtitle *cardPart  `json:"subtitle"`
	Labels   []cardPart `json:"text_tag_list"`
	Text     *cardPart  `json:"text"`
	Fields   []cardPart `json:"fields"`
	Extra    *cardPart  `json:"extra"`
	Body     *cardPart  `json:"body"`
	Elements []cardPart `json:"elements"`
	Actions  []cardPart `json:"actions"`
	Columns  []cardPart `json:"columns"`

	LocalHeaders  map[string]*cardPart  `json:"i18n_header"`
	LocalElements map[string][]cardPart `json:"i18n_elements"`
	LocalTitles   map[string]string     `json:"i18n"`

	// A button's address is in one of these.
	URL       string               `json:"url"`
	MultiURL  struct{ URL string } `json:"multi_url"`
	Behaviors []struct {
		URL string `json:"default_url"`
	} `json:"behaviors"`

	// Name and Heading are a table column's. Rows hold cells by that Name.
	Name    string                       `json:"name"`
	Heading string                       `json:"display_name"`
	Rows    []map[string]json.RawMessage `json:"rows"`
}

// inOneLocale picks the version that most readers see.
func inOneLocale[T any](versions map[string]T) (version T) {
	for _, locale := range slices.Concat([]string{"zh_cn", "en_us"}, slices.Sorted(maps.Keys(versions))) {
		if found, ok := versions[locale]; ok {
			return found
		}
	}
	return version
}

// card writes nothing for a card that Feishu has flattened.
func (r *reader) card(raw string) {
	var card cardPart
	_ = json.Unmarshal([]byte(raw), &card) // as in decodeContent
	if original := card.Source; original != "" {
		card = cardPart{}
		_ = json.Unmarshal([]byte(original), &card)
	}
	r.cardPart(&card, 0)
}

func (r *reader) cardPart(p *cardPart, depth int) {
	if p == nil || depth > maxCardDepth {
		return
	}
	text := cmp.Or(p.Content, inOneLocale(p.Locales), inOneLocale(p.LocalTitles))
	switch p.Tag {
	case "markdown", "lark_md":
		r.markdown(text)
	case "plain_text":
		r.prose(text)
	case "img":
		r.image(p.Image)
	case "chart":
		r.describe("chart", "")
	case "table":
		r.table(p)
		return
	case "button":
		r.button(p)
	default:
		r.cardParts(p, depth+1)
	}
	r.endLine()
}

func (r *reader) cardParts(p *cardPart, depth int) {
	for _, part := range []*cardPart{cmp.Or(p.Header, inOneLocale(p.LocalHeaders)), p.Title, p.Subtitle, p.Text, p.Body} {
		r.cardPart(part, depth)
	}
	elements := p.Elements
	if len(elements) == 0 {
		elements = inOneLocale(p.LocalElements)
	}
	for _, part := range slices.Concat(p.Labels, p.Fields, elements, p.Columns, p.Actions) {
		r.cardPart(&part, depth)
	}
	r.cardPart(p.Extra, depth)
}

func (r *reader) button(p *cardPart) {
	label := cmp.Or(p.Text, &cardPart{})
	r.describe("button", cmp.Or(label.Content, inOneLocale(label.Locales)))
	r.address(cmp.Or(p.URL, p.MultiURL.URL))
	for _, behavior := range p.Behaviors {
		r.address(behavior.URL)
	}
}

func (r *reader) table(p *cardPart) {
	row := func(cell func(column cardPart) string) {
		for _, column := range p.Columns {
			r.write("| " + strings.Join(strings.Fields(cell(column)), " ") + " ")
		}
		r.write("|\n")
	}
	row(func(column cardPart) string { return column.Heading })
	for _, cells := range p.Rows {
		if r.full() {
			return
		}
		row(func(column cardPart) string { return cellText(cells[column.Name]) })
	}
}

// cellText reads a table's cell, which holds text, a number or a list of labels.
func cellText(raw json.RawMessage) string {
	var text string
	var number json.Number
	var labels []struct{ Text string }
	switch {
	case json.Unmarshal(raw, &text) == nil:
		return htmlPattern.ReplaceAllString(text, "")
	case json.Unmarshal(raw, &number) == nil:
		return number.String()
	case json.Unmarshal(raw, &labels) == nil:
		for _, label := range labels {
			text += label.Text + " "
		}
	}
	return text
}
