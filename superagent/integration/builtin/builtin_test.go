package builtin

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
	"testing"
)

// Comments may give a vendor as an example. Names, imports and texts may not.
func TestOnlyTheListNamesAVendor(t *testing.T) {
	var vendors []string
	for _, i := range All() {
		vendors = append(vendors, i.Name)
		vendors = append(vendors, i.ChatChoices...)
	}
	// Modules are hosted on github.com, and "an inbox" is plain English.
	innocent := strings.NewReplacer(`"github.com/`, "", "an inbox", "")
	for _, dir := range []string{"config", "cli", "cli/fleet", "doctor", "replay", "integration"} {
		paths, err := filepath.Glob(filepath.Join("..", "..", dir, "*.go"))
		if err != nil || len(paths) == 0 {
			t.Fatalf("no source in %s: %v", dir, err)
		}
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, path, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				var text string
				switch node := node.(type) {
				case *ast.Ident:
					text = node.Name
				case *ast.BasicLit:
					text = innocent.Replace(node.Value)
				}
				for _, vendor := range vendors {
					if strings.Contains(strings.ToLower(text), vendor) {
						t.Errorf("%s names %s; that belongs in its Integration", files.Position(node.Pos()), vendor)
					}
				}
			}
		}
	}
}
