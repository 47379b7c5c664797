package sqlite

import (
	"context"
	_ "embed"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/superagent/superagent/source"
)

//go:embed downgrade.sql
var copyToFormat1 string

// MigrateDown takes the database at path back to an earlier format, for an
// earlier release to use, after backing it up beside itself. Format 0 holds
// nothing. Format 1 keeps every record, so it is refused, and nothing changes,
// once a ticket has been written in a later format. MigrateDown fails with
// [ErrLocked] while the database is open for writing.
func MigrateDown(ctx context.Context, path string, format int64) error {
	if format < 0 || format >= Format {
		return fmt.Errorf("migrate %s down: format %d is not before this release's, which is %d", path, format, Format)
	}
	if _, err := os.Stat(path); err != nil {
		return fmt.Errorf("migrate down: %w", err)
	}
	s, err := open(ctx, path, migrations(), format)
	if err != nil {
		return err
	}
	return s.Close()
}

// downgrade replaces the tables with those of format 0 or 1. It is no goose Down,
// because that would have to repeat format 1's schema.
func (w *writer) downgrade(format int64) {
	var tables []string
	w.fail(w.tx.Select(&tables, `SELECT name FROM pragma_table_list
		WHERE schema = 'main' AND type IN ('table', 'virtual') AND name NOT GLOB 'sqlite_*' AND name <> 'goose_db_version'`))
	if format == 1 {
		var id string
		if w.get(&id, "SELECT id FROM tickets WHERE state_version <> 1 OR state IS NOT CAST(detail AS BLOB)") {
			w.fail(source.Permanent(fmt.Errorf("ticket %q was written after the upgrade, and format 1 can't hold its state", id),
				"Keep this release, or restore the backup that was made before the migration."))
		}
		w.exec("CREATE TABLE later_sequence AS SELECT * FROM sqlite_sequence; CREATE TABLE later_docids AS SELECT docid, text FROM words")
		for _, table := range tables {
			w.exec(fmt.Sprintf("CREATE TABLE later_%s AS SELECT * FROM %[1]s", table))
		}
	}
	for _, table := range tables {
		w.exec(fmt.Sprintf("DROP TABLE %q", table))
	}
	if format == 1 {
		initial, err := fs.ReadFile(migrations(), "001_initial.sql")
		w.fail(err)
		schema, _, _ := strings.Cut(string(initial), "-- +goose Down")
		w.exec(schema)
		w.exec(copyToFormat1)
		for _, table := range append(tables, "sequence", "docids") {
			w.exec("DROP TABLE later_" + table)
		}
	}
	w.exec("DELETE FROM goose_db_version WHERE version_id > ?", format)
}

// columnTime is the inverse of rfc3339.
func columnTime(value any) (any, error) {
	text, _ := value.(string)
	if text == "" {
		return nil, nil
	}
	t, err := time.Parse(time.RFC3339Nano, text)
	switch {
	case err != nil || t.IsZero():
		return nil, err
	case t.Before(firstInColumn), t.After(lastInColumn):
		return t.MarshalBinary()
	}
	return t.UnixNano(), nil
}

// grams returns the tokens by which format 1 finds a ticket: each run of three
// characters, with a stand-in for those at which the index would split a token.
func grams(folded string) string {
	runes := []rune(folded)
	for i, r := range runes {
		if r < utf8.RuneSelf && !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			runes[i] += utf8.RuneSelf
		}
	}
	var tokens []string
	for i := 0; i+3 <= len(runes); i++ {
		tokens = append(tokens, string(runes[i:i+3]))
	}
	return strings.Join(tokens, " ")
}
