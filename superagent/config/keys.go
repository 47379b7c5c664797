package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

func (f *File) unknownKeyFix(name string, names []string) string {
	if slices.Contains(names, name+"_env") {
		return fmt.Sprintf("Secrets are never written here: put it in an environment variable, and name that in %s_env.", name)
	}
	if nearest(name, names) == "" {
		homes := slices.DeleteFunc(f.keys(), func(key string) bool { return !strings.HasSuffix("."+key, "."+name) })
		if len(homes) > 0 {
			return "Check its indentation: it belongs at " + strings.Join(homes, " or ") + "."
		}
	}
	return suggest(name, names)
}

// fieldsOf returns a struct's fields by their keys. A File's include the
// Integrations' sections.
func fieldsOf(v reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, value := range v.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",omitempty")
		if name != "" && name != "-" {
			fields[name] = value
		}
	}
	if f, ok := v.Addr().Interface().(*File); ok {
		for _, s := range f.integrations {
			fields[s.Name] = reflect.ValueOf(s.Section).Elem()
		}
	}
	return fields
}

// keys lists the full name of every key that the file may have. NAME stands for
// a name that the file chooses, and [] for an item of a list.
func (f *File) keys() []string {
	return slices.Sorted(slices.Values(keysOf(reflect.ValueOf(f).Elem(), "")))
}

func keysOf(v reflect.Value, prefix string) (keys []string) {
	switch v.Kind() {
	case reflect.Pointer:
		return keysOf(reflect.New(v.Type().Elem()).Elem(), prefix)
	case reflect.Slice:
		return keysOf(reflect.New(v.Type().Elem()).Elem(), prefix+"[]")
	case reflect.Map:
		return keysOf(reflect.New(v.Type().Elem()).Elem(), join(prefix, "NAME"))
	case reflect.Struct:
		for name, field := range fieldsOf(v) {
			key := prefix
			if name != ",inline" {
				key = join(prefix, name)
				keys = append(keys, key)
			}
			keys = append(keys, keysOf(field, key)...)
		}
	}
	return keys
}

func join(key, name string) string { return strings.TrimPrefix(key+"."+name, ".") }

func index(key string, i int) string { return fmt.Sprintf("%s[%d]", key, i) }
