package sqlite

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/superagent/superagent/source"
)

// column binds a column's name to a pointer into a record.
type column struct {
	name  string
	field any
}

// rest is the field of a JSON column. It holds whatever the record has beyond
// the columns before it, so a record can gain a field without a migration.
type rest struct{ record any }

// table maps records of type T to the columns of one table.
type table[T any] struct {
	name    string
	columns func(*T) []column
	// reading lists the columns last to first, so that each JSON column is
	// decoded before the columns whose fields it would blank.
	reading string
	names   []string
	// encoders are kept, since laying out a record's columns costs more than
	// reading them.
	encoders sync.Pool
}

// encoder is room for one record and its values, and the columns that join them.
type encoder[T any] struct {
	record  T
	columns []column
	values  []any
	args    []driver.NamedValue
}

func newTable[T any](name string, columns func(*T) []column) *table[T] {
	t := &table[T]{name: name, columns: func(r *T) []column { return append(columns(r), column{"detail", rest{r}}) }}
	for _, c := range t.columns(new(T)) {
		t.names = append(t.names, c.name)
		t.reading = ", " + name + "." + c.name + t.reading
	}
	t.reading = t.reading[2:]
	return t
}

// insert returns a statement that takes a record's values, then the extra
// columns'.
func (t *table[T]) insert(extra ...string) string {
	names := append(t.names[:len(t.names):len(t.names)], extra...)
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)", t.name, strings.Join(names, ", "), strings.Repeat(", ?", len(names)-1))
}

// upsert returns an insert that replaces the record with the same identity,
// but for its seq.
func (t *table[T]) upsert(identity string, extra ...string) string {
	var sets []string
	for _, name := range append(extra, t.names...) {
		if name != "seq" && !strings.Contains(", "+identity+",", ", "+name+",") {
			sets = append(sets, name+" = excluded."+name)
		}
	}
	return t.insert(extra...) + " ON CONFLICT (" + identity + ") DO UPDATE SET " + strings.Join(sets, ", ")
}

// put runs a statement on a record's values, followed by extra, each of which
// is a [driver.Value].
func (t *table[T]) put(tx session, statement string, record T, extra ...any) error {
	e := t.encoder()
	defer t.encoders.Put(e)
	if err := e.add(&record, extra...); err != nil {
		return err
	}
	return tx.runArgs(statement, e.args)
}

// encoder returns one without arguments, which goes back to t.encoders after use.
func (t *table[T]) encoder() *encoder[T] {
	e, ok := t.encoders.Get().(*encoder[T])
	if !ok {
		e = new(encoder[T])
		e.columns = t.columns(&e.record)
	}
	e.args = e.args[:0]
	return e
}

// add appends a record's values and then extra to the arguments.
func (e *encoder[T]) add(record *T, extra ...any) (err error) {
	e.record = *record
	e.values, err = take(e.values[:0], e.columns)
	e.args = arguments(arguments(e.args, e.values), extra)
	return err
}

// visit calls f with each record that the rest of a statement selects. The
// record is overwritten afterwards.
func (t *table[T]) visit(tx session, clauses string, args []any, f func(*T)) error {
	var record, zero T
	dests := destinations(t.columns(&record))
	return tx.each("SELECT "+t.reading+" FROM "+t.name+" "+clauses, args, func(rows *sql.Rows) error {
		record = zero
		err := rows.Scan(dests...)
		if err == nil {
			f(&record)
		}
		return err
	})
}

// all returns the records that the rest of a statement selects.
func (t *table[T]) all(tx session, clauses string, args ...any) ([]T, error) {
	var records []T
	err := t.visit(tx, clauses, args, func(record *T) { records = append(records, *record) })
	return records, err
}

// serial is the field of a seq column. The database replaces zero with the next.
type serial struct{ seq *int64 }

func (s serial) Scan(value any) error {
	*s.seq, _ = value.(int64)
	return nil
}

// take appends the columns' values and blanks their fields, which leaves each
// JSON column only what no other column holds.
func take(values []any, columns []column) ([]any, error) {
	for _, c := range columns {
		var value any
		var err error
		switch f := c.field.(type) {
		case *string:
			value, *f = boxed(values, *f), ""
		case *bool:
			value, *f = *f, false
		case *int:
			value, *f = int64(*f), 0
		case *int64:
			value, *f = *f, 0
		case *time.Time:
			value, err = stamp{f}.value()
			*f = time.Time{}
		case *json.RawMessage:
			value, *f = []byte(*f), nil
		case *sql.NullString:
			value, err = f.Value()
			*f = sql.NullString{}
		case serial:
			if *f.seq != 0 {
				value, *f.seq = *f.seq, 0
			}
		case rest:
			value, err = f.take()
		default: // a named string type
			v := reflect.ValueOf(f).Elem()
			value = boxed(values, v.String())
			v.SetZero()
		}
		if err != nil {
			return nil, source.Permanent(err, "")
		}
		values = append(values, value)
	}
	return values, nil
}

// boxed returns text as the next of values. Neighbouring records have much in
// common, so the last one's value often spares an allocation.
func boxed(values []any, text string) any {
	if n := len(values); n < cap(values) {
		if last := values[:n+1][n]; last == text {
			return last
		}
	}
	return text
}

func destinations(columns []column) []any {
	dests := make([]any, len(columns))
	for i, c := range columns {
		switch f := c.field.(type) {
		case *time.Time:
			c.field = stamp{f}
		case *json.RawMessage:
			c.field = (*[]byte)(f)
		}
		dests[len(columns)-1-i] = c.field
	}
	return dests
}

func (r rest) take() (any, error) {
	v := reflect.ValueOf(r.record).Elem()
	if v.IsZero() {
		return nil, nil
	}
	defer v.SetZero()
	text, err := json.Marshal(r.record)
	if err != nil {
		return nil, err
	}
	// The encoder writes this escape in place of each byte that isn't UTF-8.
	if bytes.Contains(text, []byte(`\ufffd`)) {
		walk(v, v.Type().Name(), func(leaf reflect.Value, name string) {
			if leaf.Kind() == reflect.String && !utf8.ValidString(leaf.String()) {
				err = fmt.Errorf("its %s is not valid UTF-8", name)
			}
		})
	}
	return string(text), err
}

func (r rest) Scan(value any) error {
	text, _ := value.(string)
	if text == "" {
		return nil
	}
	if err := json.Unmarshal([]byte(text), r.record); err != nil {
		return err
	}
	walk(reflect.ValueOf(r.record), "", func(leaf reflect.Value, _ string) {
		if leaf.Type() == timeType {
			t, _ := reflect.TypeAssert[*time.Time](leaf.Addr())
			*t = t.UTC()
		}
	})
	return nil
}

var timeType = reflect.TypeFor[time.Time]()

// walk visits every time and scalar in v, with the name of its field. Names
// are left empty if v's is.
func walk(v reflect.Value, name string, visit func(reflect.Value, string)) {
	switch kind := v.Kind(); {
	case kind == reflect.Invalid, !v.CanInterface():
	case kind == reflect.Pointer:
		walk(v.Elem(), name, visit)
	case kind == reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), name, visit)
		}
	case kind == reflect.Struct && v.Type() != timeType:
		for i := range v.NumField() {
			if name == "" {
				walk(v.Field(i), "", visit)
			} else {
				walk(v.Field(i), name+"."+v.Type().Field(i).Name, visit)
			}
		}
	default:
		visit(v, name)
	}
}

// stamp is the field of a time column: NULL when zero, else Unix nanoseconds.
// A time that those can't hold, before 1678 or after 2262, is a blob.
type stamp struct{ time *time.Time }

var earliest, latest = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)

func (s stamp) value() (any, error) {
	switch t := *s.time; {
	case t.IsZero():
		return nil, nil
	case t.Before(earliest), t.After(latest):
		return t.UTC().MarshalBinary()
	default:
		return t.UnixNano(), nil
	}
}

func (s stamp) Scan(value any) error {
	switch v := value.(type) {
	case nil:
		*s.time = time.Time{}
	case int64:
		*s.time = time.Unix(0, v).UTC()
	case []byte:
		return s.time.UnmarshalBinary(v)
	default:
		return errors.New("it is not a time")
	}
	return nil
}

// bound returns the number to compare time columns with.
func bound(t time.Time) int64 {
	switch {
	case t.Before(earliest):
		return math.MinInt64
	case t.After(latest):
		return math.MaxInt64
	}
	return t.UnixNano()
}

// inSet tests a value against one argument made by set. A list of any length
// and any bytes thus shares one prepared statement.
const inSet = " IN (SELECT CAST(unhex(value) AS TEXT) FROM json_each(?))"

func set[S ~string](members []S) string {
	size := len("[]")
	for _, m := range members {
		size += hex.EncodedLen(len(m)) + len(`"",`)
	}
	var b strings.Builder
	b.Grow(size)
	b.WriteByte('[')
	member := make([]byte, 0, 128)
	for i, m := range members {
		if i > 0 {
			b.WriteByte(',')
		}
		member = append(hex.AppendEncode(append(member[:0], '"'), []byte(m)), '"')
		b.Write(member)
	}
	b.WriteByte(']')
	return b.String()
}
