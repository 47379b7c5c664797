package sqlite

import (
	"database/sql"
	"database/sql/driver"
	stdjson "encoding/json"
	"fmt"
	"math"
	"regexp"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/superagent/superagent/source"
)

// document is a record in a JSON column.
type document[T any] struct{ record T }

func documentOf[T any](record T) document[T] { return document[T]{record} }

func (d document[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(&d.record, encoding)
	return string(text), err
}

func (d *document[T]) Scan(value any) error {
	text, _ := value.(string)
	return json.Unmarshal([]byte(text), &d.record, encoding)
}

// encoding is that of encoding/json, except that it takes any text and any time.
// A byte that isn't UTF-8 stays in its string as it is, which is also what
// SQLite's JSON functions do. Raw JSON is kept as a string, since it may be invalid.
var encoding = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsontext.EscapeForHTML(false),
	jsontext.EscapeForJS(false),
	json.OmitZeroStructFields(true),
	json.WithMarshalers(json.JoinMarshalers(
		json.MarshalFunc(quote[string]),
		json.MarshalFunc(quote[source.ThreadKey]),
		json.MarshalFunc(quote[stdjson.RawMessage]),
		json.MarshalFunc(func(t time.Time) ([]byte, error) { return clamp(t, firstInJSON, lastInJSON).MarshalJSON() }),
	)),
	json.WithUnmarshalers(json.JoinUnmarshalers(
		json.UnmarshalFunc(unquote[string]),
		json.UnmarshalFunc(unquote[source.ThreadKey]),
		json.UnmarshalFunc(unquote[stdjson.RawMessage]),
		json.UnmarshalFunc(func(quoted []byte, t *time.Time) error {
			err := t.UnmarshalJSON(quoted)
			*t = t.UTC() // format 1 kept the zone
			return err
		}),
	)),
)

func quote[T ~string | ~[]byte](text T) ([]byte, error) {
	if utf8.Valid([]byte(text)) {
		return jsontext.AppendQuote(nil, []byte(text))
	}
	quoted := []byte{'"'}
	for _, b := range []byte(text) {
		if b < ' ' || b == '"' || b == '\\' {
			quoted = fmt.Appendf(quoted, `\u%04x`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return append(quoted, '"'), nil
}

var escapes = regexp.MustCompile(`(\\u....|\\.)+`)

func unquote[T ~string | ~[]byte](quoted []byte, text *T) error {
	if utf8.Valid(quoted) {
		plain, err := jsontext.AppendUnquote(nil, quoted)
		*text = T(plain)
		return err
	}
	*text = T(escapes.ReplaceAllFunc(quoted[1:len(quoted)-1], func(run []byte) []byte {
		plain, _ := jsontext.AppendUnquote(nil, `"`+string(run)+`"`) // the decoder has checked them
		return plain
	}))
	return nil
}

var (
	firstInJSON   = time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)
	lastInJSON    = time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)
	firstInColumn = time.Unix(0, math.MinInt64)
	lastInColumn  = time.Unix(0, math.MaxInt64)
)

func clamp(t, first, last time.Time) time.Time {
	switch {
	case t.Before(first):
		return first
	case t.After(last):
		return last
	}
	return t.UTC()
}

// nanoseconds returns the value of a time column, which is NULL for the zero time.
func nanoseconds(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: clamp(t, firstInColumn, lastInColumn).UnixNano(), Valid: !t.IsZero()}
}
