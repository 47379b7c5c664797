package feishu

import (
	"reflect"
	"runtime"

	larkcache "github.com/larksuite/oapi-sdk-go/v3/cache"
	"github.com/larksuite/oapi-sdk-go/v3/event/dispatcher"
	larkws "github.com/larksuite/oapi-sdk-go/v3/ws"
)

// This file works around two habits of the SDK that it has no option for. Each
// reaches a private field, and leaves the SDK to its habit if a later version
// has no such field. Tests fail then.

// newDispatcher is dispatcher.NewEventDispatcher without the line that it
// prints on standard output.
func newDispatcher() *dispatcher.EventDispatcher {
	d := new(dispatcher.EventDispatcher)
	handlers := private(reflect.ValueOf(d), "eventType2EventHandler")
	if handlers.Kind() != reflect.Map {
		return dispatcher.NewEventDispatcher("", "")
	}
	handlers.Set(reflect.MakeMap(handlers.Type()))
	return d
}

// stopJanitor ends the goroutine that larkws.NewClient starts for its cache.
// The SDK leaves that to a finalizer, which never runs, since the goroutine
// itself keeps the cache alive.
func stopJanitor(c *larkws.Client) {
	cache := private(reflect.ValueOf(c), "cache")
	stop := private(private(cache, "cron"), "stop")
	if stop.Kind() != reflect.Chan || stop.Type() != reflect.TypeFor[chan bool]() || cache.Type() != reflect.TypeFor[*larkcache.Cache]() {
		return
	}
	runtime.SetFinalizer(cache.Interface(), nil) // it would now run, and block for ever
	stop.Send(reflect.ValueOf(true))
}

// private returns the named field of the struct that ptr points to, or the zero
// Value.
func private(ptr reflect.Value, name string) reflect.Value {
	if ptr.Kind() != reflect.Pointer || ptr.Elem().Kind() != reflect.Struct {
		return reflect.Value{}
	}
	field := ptr.Elem().FieldByName(name)
	if !field.IsValid() {
		return field
	}
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Elem()
}
