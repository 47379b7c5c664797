package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/doctor"
)

func (s *setup) askChat(ctx context.Context) error {
	f := s.flags
	var service, address string
	q := question{text: "Listen in a chat too: feishu, lark, slack or no?", suggestion: "no", flag: "chat", given: f.chat, take: func(answer string) error {
		switch service = strings.ToLower(answer); service {
		case "no", "n", "none":
			service = ""
		case "lark":
			service, address = feishu.Name, feishu.LarkURL
		case feishu.Name, config.SlackSource:
		default:
			return errors.New("the choices are feishu, lark, slack and no")
		}
		return nil
	}}
	if f.appID+f.group+f.user+f.chatURL != "" { // so a chat is wanted
		q.suggestion = ""
	}
	if err := s.ask(ctx, q); err != nil || service == "" {
		return err
	}
	connect := func(appID string) error {
		return s.amend(func(d *draft) { d.Chat, d.ChatURL, d.AppID = service, cmp.Or(f.chatURL, address), appID })
	}
	if service == feishu.Name {
		if err := s.ask(ctx, question{text: "What is the app's id? It starts with cli_.", flag: "chat-app", given: f.appID, take: connect}); err != nil {
			return err
		}
	} else if err := connect(""); err != nil {
		return errors.New("--chat-url: " + advice(err))
	}
	directory, chats := s.openDirectory(ctx)
	if err := s.askGroup(ctx, chats); err != nil {
		return err
	}
	return s.askPerson(ctx, directory)
}

// openDirectory returns nil if the service can't be asked. Ids can then be typed.
func (s *setup) openDirectory(ctx context.Context) (doctor.Directory, []doctor.Chat) {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	var chats []doctor.Chat
	directory, err := doctor.NewDirectory(s.file, s.draft.Chat, s.doctorConfig())
	if err == nil {
		chats, err = directory.Chats(ctx)
	}
	if err != nil {
		s.note("Names can't be looked up: %s.", strings.TrimSuffix(advice(err), "."))
		s.note("Give ids instead, or correct that and run init again.")
		return nil, nil
	}
	if len(chats) == 0 {
		s.note("The app is in no group or channel yet.")
	}
	return directory, chats
}

// directOnly is the answer for no group.
const directOnly = "none"

func (s *setup) askGroup(ctx context.Context, chats []doctor.Chat) error {
	q := question{text: "Which group or channel? Give its id, or none for direct messages only.", flag: "chat-group", given: s.flags.group}
	for _, c := range chats {
		q.text, q.choices = "Which of these? Say none for direct messages only.", append(q.choices, c.Name+" ("+c.ID+")")
	}
	if len(chats) == 1 {
		q.suggestion = chats[0].ID
	}
	q.take = func(answer string) error {
		matches := slices.DeleteFunc(slices.Clone(chats), func(c doctor.Chat) bool {
			return c.ID != answer && !strings.EqualFold(c.Name, strings.TrimPrefix(answer, "#"))
		})
		chosen := doctor.Chat{ID: answer}
		switch n, _ := strconv.Atoi(answer); {
		case q.given == "" && n >= 1 && n <= len(chats):
			chosen = chats[n-1]
		case len(matches) == 1:
			chosen = matches[0]
		case len(matches) > 1:
			return errors.New("several have that name, so give an id: " + strings.Join(q.choices, ", "))
		case strings.EqualFold(answer, directOnly):
			return nil
		case len(chats) > 0:
			return errors.New("the app is in no such chat, only in: " + strings.Join(q.choices, ", "))
		}
		return s.amend(func(d *draft) { d.ChatID, d.ChatName = chosen.ID, chosen.Name })
	}
	return s.ask(ctx, q)
}

// accountID matches a Feishu open_id or a Slack member id, and no likely name.
var accountID = regexp.MustCompile(`^(ou_[\w-]+|[UW][A-Z]*[0-9][A-Z0-9]*)$`)

func (s *setup) askPerson(ctx context.Context, directory doctor.Directory) error {
	keep := func(who source.Actor) error {
		return s.amend(func(d *draft) { d.UserID, d.UserName = who.ID, cmp.Or(who.Name, who.Email) })
	}
	q := question{text: "What is your name or e-mail address there?", flag: "chat-user", given: s.flags.user}
	if directory == nil {
		q.text = "What is your id there?"
	}
	var namesakes []source.Actor
	q.take = func(answer string) error {
		if n, _ := strconv.Atoi(answer); n >= 1 && n <= len(namesakes) {
			return keep(namesakes[n-1])
		}
		if directory == nil || accountID.MatchString(answer) {
			return keep(source.Actor{ID: answer})
		}
		lookup, cancel := context.WithTimeout(ctx, lookupTime)
		defer cancel()
		var err error
		switch namesakes, err = directory.FindPeople(lookup, answer); {
		case err != nil:
			return err
		case len(namesakes) == 0:
			return errors.New("nobody was found: try your e-mail address, your name as the chat shows it, or your id")
		case len(namesakes) == 1:
			return keep(namesakes[0])
		}
		var ids []string
		for i, who := range namesakes {
			ids = append(ids, fmt.Sprintf("%d. %s", i+1, who.ID))
		}
		return errors.New("several people have that name, so give your e-mail address, or one of: " + strings.Join(ids, ", "))
	}
	return s.ask(ctx, q)
}
