package safeyaml

import (
	"fmt"

	"github.com/goccy/go-yaml/ast"
)

// valueCost is what a value weighs beside its text, in bytes.
const valueCost = 32

// expander replaces each alias by the node that it names, which is shared and
// not copied, and counts what a reader of the result would have to go through.
type expander struct {
	limit            int
	written, aliased int
	anchors          map[string]anchored
}

// anchored is a value with a name. Its node is nil until it has ended.
type anchored struct {
	node ast.Node
	size int
}

func mistakeAt(n ast.Node, problem, fix string) error {
	return &Error{Line: n.GetToken().Position.Line, Problem: problem, Fix: fix}
}

func (x *expander) expand(node ast.Node) (_ ast.Node, err error) {
	x.written += valueCost + len(node.GetToken().Value)
	switch n := node.(type) {
	case *ast.AnchorNode:
		name, before := n.Name.GetToken().Value, x.written+x.aliased
		x.anchors[name] = anchored{}
		node, err = x.expand(n.Value)
		x.anchors[name] = anchored{node, x.written + x.aliased - before}
	case *ast.AliasNode:
		return x.alias(n)
	case *ast.LiteralNode:
		x.written += len(n.Value.Value)
	case *ast.TagNode:
		if n.Value != nil {
			n.Value, err = x.expand(n.Value)
		}
	case *ast.SequenceNode:
		for i := 0; i < len(n.Values) && err == nil; i++ {
			n.Values[i], err = x.expand(n.Values[i])
		}
	case *ast.MappingNode:
		err = x.mapping(n)
	}
	return node, err
}

func (x *expander) alias(n *ast.AliasNode) (ast.Node, error) {
	value, known := x.anchors[n.Value.GetToken().Value]
	x.aliased += value.size
	switch {
	case !known:
		return nil, mistakeAt(n, "no earlier value is anchored by this name", "Put text that starts with * in quotes.")
	case value.node == nil:
		return nil, mistakeAt(n, "the value holds or merges itself", "Write the values out.")
	case x.aliased > x.limit:
		return nil, mistakeAt(n, fmt.Sprintf("aliases expand to over %d MiB", x.limit>>20), "Write the values out.")
	}
	return value.node, nil
}

// mapping leaves m with its own keys, and then those that it merges with "<<".
func (x *expander) mapping(m *ast.MappingNode) (err error) {
	var own []*ast.MappingValueNode
	var merges []ast.Node
	lines := map[string]int{}
	for _, pair := range m.Values {
		key := pair.Key.GetToken()
		switch pair.Key.(type) {
		case *ast.AliasNode, *ast.AnchorNode, *ast.TagNode, *ast.MappingKeyNode:
			return mistakeAt(pair.Key, "a key is plain text", "Put one that starts with *, &, ! or ? in quotes.")
		}
		x.written += valueCost + len(key.Value)
		if pair.Value, err = x.expand(pair.Value); err != nil {
			return err
		}
		list, isList := pair.Value.(*ast.SequenceNode)
		switch {
		case pair.Key.IsMergeKey() && isList:
			merges = append(merges, list.Values...)
		case pair.Key.IsMergeKey():
			merges = append(merges, pair.Value)
		case lines[key.Value] != 0:
			return mistakeAt(pair.Key, fmt.Sprintf("this key is already set on line %d", lines[key.Value]), "Merge the two, or remove one.")
		default:
			lines[key.Value] = key.Position.Line
			own = append(own, pair)
		}
	}
	for _, node := range merges {
		merged, ok := node.(*ast.MappingNode)
		if !ok {
			return mistakeAt(node, "<< merges something that has no keys", "Write the keys out.")
		}
		for _, pair := range merged.Values {
			if key := pair.Key.GetToken(); lines[key.Value] == 0 {
				lines[key.Value] = key.Position.Line
				own = append(own, pair)
			}
		}
	}
	m.Values = own
	return nil
}
