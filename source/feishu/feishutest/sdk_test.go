package feishutest_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	larkcore "github.com/larksuite/oapi-sdk-go/v3/core"
	larkevent "github.com/larksuite/oapi-sdk-go/v3/event"
	"github.com/larksuite/oapi-sdk-go/v3/event/dispatcher"
	larkws "github.com/larksuite/oapi-sdk-go/v3/ws"

	"github.com/superagent/superagent/source/feishu/feishutest"
)

// The Source has a client of its own, so this ties the Server to the real protocol.
func TestTheOfficialClientUnderstandsTheLongConnection(t *testing.T) {
	s, err := feishutest.New(feishutest.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	events := make(chan string, 1)
	handler := dispatcher.NewEventDispatcher("", "").OnCustomizedEvent("im.message.receive_v1", func(_ context.Context, e *larkevent.EventReq) error {
		events <- string(e.Body)
		return nil
	})
	mira := s.User("Mira", "")
	client := larkws.NewClient(feishutest.AppID, feishutest.AppSecret,
		larkws.WithDomain(s.URL()), larkws.WithEventHandler(handler), larkws.WithLogLevel(larkcore.LogLevelError),
		larkws.WithOnReady(func() { s.Group("dev", mira).Say(mira, feishutest.Text("hello")) }))
	ended := make(chan error, 1)
	go func() { ended <- client.Start(ctx) }()
	select {
	case event := <-events:
		if !strings.Contains(event, "hello") {
			t.Errorf("the event is %s", event)
		}
	case err := <-ended:
		t.Fatal(err)
	}
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("the SDK ended with %v", err)
	}
}
