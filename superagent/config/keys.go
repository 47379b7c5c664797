package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

func unknownKeyFix(name string, names []string) string {
	if slices.Contains(names, name+"_env") {
		return fmt.Sprintf("Secrets are never written here: put it in an environment variable, and name that in %s_env.", name)
	}
	if nearest(name, names) == "" {
		if homes := keysNamed(name); len(homes) > 0 {
			return "Check its indentation: it belongs at " + strings.Join(homes, " or ") + "."
		}
	}
	return suggest(name, names)
}

func keysNamed(name string) []string {
	return slices.DeleteFunc(Keys(), func(key string) bool { return !strings.HasSuffix("."+key, "."+name) })
}

// Keys lists the full name of every key that a file may have. NAME stands for a
// name that the file chooses, and [] for an item of a list.
func Keys() []string { return keysOf(reflect.TypeFor[File](), "") }

func keysOf(t reflect.Type, prefix string) (keys []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return keysOf(t.Elem(), prefix)
	case reflect.Slice:
		return keysOf(t.Elem(), prefix+"[]")
	case reflect.Map:
		return keysOf(t.Elem(), join(prefix, "NAME"))
	case reflect.Struct:
		for field := range t.Fields() {
			switch name := field.Tag.Get("yaml"); name {
			case "":
			case ",inline":
				keys = append(keys, keysOf(field.Type, prefix)...)
			default:
				keys = append(append(keys, join(prefix, name)), keysOf(field.Type, join(prefix, name))...)
			}
		}
	}
	return keys
}

func join(key, name string) string { return strings.TrimPrefix(key+"."+name, ".") }

func index(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i) }
