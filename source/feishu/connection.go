package feishu

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	larkws "github.com/larksuite/oapi-sdk-go/v3/ws"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/internal/chatkit"
)

const (
	// defaultPing holds until Feishu names an interval.
	defaultPing = 2 * time.Minute
	// maxParts bounds the frames of one event, and maxPartial the events that
	// are still missing some.
	maxParts, maxPartial = 1024, 64
)

// connection is one long connection. It uses the SDK's frames but not its
// client, which leaks a goroutine for each connection and prints on standard output.
type connection struct {
	socket  *websocket.Conn
	service int32
	// pingSeconds is the interval that Feishu last asked for.
	pingSeconds atomic.Int64
	// partial holds the parts of events that came in several frames, by id.
	partial *simplelru.LRU[string, [][]byte]
	writing sync.Mutex
}

// connect opens a long connection, which is closed when ctx ends.
func (c *Client) connect(ctx context.Context) (*connection, error) {
	r := post("open the long connection", "", larkws.BootstrapRequest{AppID: c.cfg.AppID, AppSecret: c.cfg.AppSecret})
	r.harmless = true
	body, err := c.exchange(ctx, c.cfg.BaseURL+larkws.GenEndpointUri, r, "")
	switch Code(err) {
	case larkws.ExceedConnLimit:
		return nil, source.Permanent(errors.Unwrap(err), fixConnections)
	case larkws.SystemBusy, larkws.InternalError:
		return nil, errors.Unwrap(err) // it passes, and says nothing about the credentials
	}
	if err != nil {
		return nil, err
	}
	var answer struct{ Data larkws.Endpoint }
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, err
	}
	address, err := url.Parse(answer.Data.Url)
	if err != nil {
		return nil, errors.New("its address is malformed") // and holds a secret
	}
	socket, err := c.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(maxAnswer)
	service, _ := strconv.ParseInt(address.Query().Get(larkws.ServiceID), 10, 32) // only echoed in pings
	conn := &connection{socket: socket, service: int32(service)}
	conn.configure(answer.Data.ClientConfig)
	conn.partial, err = simplelru.NewLRU[string, [][]byte](maxPartial, nil)
	return conn, err
}

func (c *Client) dial(ctx context.Context, address *url.URL) (*websocket.Conn, error) {
	dialer := chatkit.Dialer(c.cfg.HTTPClient, requestTimeout)
	dial := dialer.NetDialContext
	dialer.NetDialContext = func(attempt context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(attempt, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() }) // also interrupts the handshake
		}
		return conn, err
	}
	socket, resp, err := dialer.DialContext(ctx, address.String(), nil)
	if resp == nil {
		return nil, err
	}
	defer resp.Body.Close()
	if err == nil {
		return socket, nil
	}
	status := cmp.Or(resp.Header.Get(larkws.HeaderHandshakeStatus), strconv.Itoa(resp.StatusCode))
	err = fmt.Errorf("it was refused with %.20s: %.300s", status, c.redact(resp.Header.Get(larkws.HeaderHandshakeMsg)))
	switch {
	case resp.Header.Get(larkws.HeaderHandshakeAuthErrCode) == strconv.Itoa(larkws.ExceedConnLimit):
		return nil, source.Permanent(err, fixConnections)
	case status == strconv.Itoa(larkws.Forbidden):
		return nil, source.Permanent(err, "Check the app's secret, and that it is a self-built app.")
	}
	return nil, err
}

func (c *connection) configure(config *larkws.ClientConfig) {
	if config != nil && config.PingInterval > 0 {
		c.pingSeconds.Store(int64(config.PingInterval))
	}
}

func (c *connection) pingInterval() time.Duration {
	return cmp.Or(time.Duration(c.pingSeconds.Load())*time.Second, defaultPing)
}

// serve calls handle for each event, concurrently, and acknowledges those for
// which it returns nil. It returns why the connection ended.
func (c *connection) serve(ctx context.Context, handle func(context.Context, []byte) error) error {
	var running sync.WaitGroup
	defer running.Wait()
	defer c.socket.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() {
		c.write(larkws.NewPingFrame(c.service))
		for chatkit.Sleep(ctx, c.pingInterval()) {
			c.write(larkws.NewPingFrame(c.service))
		}
	})
	for {
		// Feishu answers each ping, so this much silence means a dead connection.
		if err := c.socket.SetReadDeadline(time.Now().Add(2*c.pingInterval() + 5*time.Second)); err != nil {
			return err
		}
		_, data, err := c.socket.ReadMessage()
		if err != nil {
			return err
		}
		var frame larkws.Frame
		if frame.Unmarshal(data) != nil {
			continue
		}
		switch larkws.MessageType(larkws.Headers(frame.Headers).GetString(larkws.HeaderType)) {
		case larkws.MessageTypePong:
			var config larkws.ClientConfig
			if json.Unmarshal(frame.Payload, &config) == nil {
				c.configure(&config)
			}
		case larkws.MessageTypeEvent:
			if event := c.assemble(frame); event != nil {
				running.Go(func() {
					began := time.Now()
					c.acknowledge(frame, began, handle(ctx, event))
				})
			}
		}
	}
}

// assemble returns the event that a frame completes, if it does.
func (c *connection) assemble(frame larkws.Frame) []byte {
	headers := larkws.Headers(frame.Headers)
	id, count, index := headers.GetString(larkws.HeaderMessageID), headers.GetInt(larkws.HeaderSum), headers.GetInt(larkws.HeaderSeq)
	if count <= 1 {
		return frame.Payload
	}
	if count > maxParts || index < 0 || index >= count {
		return nil
	}
	parts, _ := c.partial.Get(id)
	if len(parts) != count {
		parts = make([][]byte, count)
		c.partial.Add(id, parts)
	}
	parts[index] = frame.Payload
	if slices.ContainsFunc(parts, func(part []byte) bool { return part == nil }) {
		return nil
	}
	c.partial.Remove(id)
	return bytes.Join(parts, nil)
}

// acknowledge sends an event's last frame back, with the result as its payload.
func (c *connection) acknowledge(frame larkws.Frame, began time.Time, err error) {
	result := larkws.Response{StatusCode: http.StatusOK}
	if err != nil {
		result.StatusCode = http.StatusInternalServerError
	}
	frame.Payload, _ = json.Marshal(result) // only a number
	frame.Headers = append(frame.Headers, larkws.Header{Key: larkws.HeaderBizRt, Value: strconv.FormatInt(time.Since(began).Milliseconds(), 10)})
	c.write(&frame)
}

// write closes the connection if it fails, which serve then notices.
func (c *connection) write(frame *larkws.Frame) {
	data, _ := frame.Marshal() // it has no way to fail
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(requestTimeout)) // it has no way to fail
	if c.socket.WriteMessage(websocket.BinaryMessage, data) != nil {
		_ = c.socket.Close()
	}
}
