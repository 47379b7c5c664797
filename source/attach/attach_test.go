package attach_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/superagent/superagent/source/attach"
)

func TestLinks(t *testing.T) {
	got := fmt.Sprint(attach.Links("> ![image](https://a.example/1.png), 见https://a.example/b%20c.log。 https://me@a.example/x https://a.example/2."))
	if want := "[https://a.example/1.png https://a.example/b%20c.log https://a.example/2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestGet(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another host was asked") }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/file", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "data") })
	mux.HandleFunc("/login", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Sign in") })
	mux.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(attach.MaxBytes+1))
	})
	for from, to := range map[string]string{"/moved": "/file", "/private": "/login", "/away": other.URL + "/?signature=1", "/loop": "/loop"} {
		mux.Handle(from, http.RedirectHandler(to, http.StatusFound))
	}
	service := httptest.NewServer(mux)
	defer service.Close()
	get := func(link string) (string, error) {
		var b strings.Builder
		err := attach.Get(t.Context(), nil, link, func(u *url.URL) bool { return "http://"+u.Host == service.URL }, &b)
		return b.String(), err
	}

	if got, err := get(service.URL + "/moved"); got != "data" || err != nil {
		t.Errorf("after a redirect: %q, %v", got, err)
	}
	for path, want := range map[string]error{"/private": attach.ErrRefused, "/gone": attach.ErrRefused, "/loop": attach.ErrRefused, "/large": attach.ErrTooLarge} {
		if got, err := get(service.URL + path); got != "" || !errors.Is(err, want) {
			t.Errorf("%s: %q, %v; want %v", path, got, err, want)
		}
	}
	for _, link := range []string{other.URL, service.URL + "/away"} {
		if _, err := get(link); err == nil || !strings.Contains(err.Error(), "own hosts") || strings.Contains(err.Error(), "signature") {
			t.Errorf("%s: %v", link, err)
		}
	}
}
