package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/superagent/config"
	"github.com/superagent/superagent/superagent/integration"
)

func (f initFlags) chatChoices() (choices []string) {
	for _, service := range f.integrations {
		choices = append(choices, service.ChatChoices...)
	}
	return choices
}

// series returns "a, b or c".
func series(words []string, conjunction string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " " + conjunction + " " + words[last]
}

func (s *setup) askChat(ctx context.Context) error {
	var chosen *integration.Integration
	choices := append(s.flags.chatChoices(), "no")
	q := integration.Question{Text: "Listen in a chat too: " + series(choices, "or") + "?", Suggestion: "no", Flag: "chat"}
	s.flags.set.Visit(func(given *pflag.Flag) {
		if strings.HasPrefix(given.Name, "chat-") { // so a chat is wanted
			q.Suggestion = ""
		}
	})
	q.Take = func(answer string) error {
		answer = strings.ToLower(answer)
		for _, service := range s.flags.integrations {
			if slices.Contains(service.ChatChoices, answer) {
				chosen = &service
				return s.flags.set.Set("chat", answer) // for its Init to read
			}
		}
		if !slices.Contains([]string{"no", "n", "none"}, answer) {
			return errors.New("the choices are " + series(choices, "and"))
		}
		return nil
	}
	if err := s.Ask(ctx, q); err != nil || chosen == nil {
		return err
	}
	s.service = chosen.Name
	s.Set("base_url", s.Flag("chat-url"))
	if err := chosen.Init(ctx, s); err != nil {
		return err
	}
	_, file, err := s.load()
	if err != nil {
		return errors.New("--chat-url: " + advice(err))
	}
	directory, chats, err := s.openDirectory(ctx, file)
	if err != nil {
		s.Note("Names can't be looked up: %s.", strings.TrimSuffix(advice(err), "."))
		s.Note("Give ids instead, or correct that and run init again.")
	} else if len(chats) == 0 {
		s.Note("The app is in no group or channel yet.")
	}
	if err := s.askGroup(ctx, chats, file.Integrations()[0].Repositories); err != nil {
		return err
	}
	if len(file.Policy.Sources[s.service].Allow) > 0 && s.Flag("chat-user") == "" {
		return nil // the service has said who this is
	}
	return s.askPerson(ctx, directory)
}

func (s *setup) openDirectory(ctx context.Context, file *config.File) (integration.Directory, []integration.Group, error) {
	service := file.Integration(s.service)
	if unset := service.Unset(s.Getenv); unset != "" {
		return nil, nil, fmt.Errorf("the environment lacks %s", unset)
	}
	chat, ok := service.Section.(integration.ChatService)
	if !ok {
		return nil, nil, fmt.Errorf("%s has no directory", s.service)
	}
	directory, err := chat.Directory(file.Env(service, s.BuildOptions()))
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, integration.LookupTime)
	defer cancel()
	chats, err := directory.Chats(ctx)
	if err != nil {
		return nil, nil, err
	}
	return directory, chats, nil
}

// directOnly is the answer for no group.
const directOnly = "none"

// askGroup pairs the chosen chat with the first of the repositories.
func (s *setup) askGroup(ctx context.Context, chats []integration.Group, repositories []string) error {
	q := integration.Question{Text: "Which group or channel? Give its id, or none for direct messages only.", Flag: "chat-group"}
	for _, c := range chats {
		q.Text = "Which of these? Say none for direct messages only."
		q.Choices = append(q.Choices, c.Name+" ("+c.ID+")")
	}
	if len(chats) == 1 {
		q.Suggestion = chats[0].ID
	}
	q.Take = func(answer string) error {
		matches := slices.DeleteFunc(slices.Clone(chats), func(c integration.Group) bool {
			return c.ID != answer && !strings.EqualFold(c.Name, strings.TrimPrefix(answer, "#"))
		})
		chosen := integration.Group{ID: answer}
		switch n, _ := strconv.Atoi(answer); {
		case s.Flag(q.Flag) == "" && n >= 1 && n <= len(chats):
			chosen = chats[n-1]
		case len(matches) == 1:
			chosen = matches[0]
		case len(matches) > 1:
			return errors.New("several have that name, so give an id: " + strings.Join(q.Choices, ", "))
		case strings.EqualFold(answer, directOnly):
			return nil
		case len(chats) > 0:
			return errors.New("the app is in no such chat, only in: " + strings.Join(q.Choices, ", "))
		}
		item := "id: " + yamlValue(chosen.ID)
		if len(repositories) > 0 {
			item += ", repository: " + yamlValue(repositories[0])
		}
		s.write("chats", " # requests made there become pull requests in that repository\n    - {"+item+"}"+yamlComment(chosen.Name))
		return nil
	}
	return s.Ask(ctx, q)
}

func (s *setup) askPerson(ctx context.Context, directory integration.Directory) error {
	keep := func(who source.Actor) error {
		s.allow([]string{who.ID}, cmp.Or(who.Name, who.Email))
		return nil
	}
	q := integration.Question{Text: "What is your name or e-mail address there?", Flag: "chat-user"}
	if directory == nil {
		q.Text = "What is your id there?"
	}
	var namesakes []source.Actor
	q.Take = func(answer string) error {
		if n, _ := strconv.Atoi(answer); n >= 1 && n <= len(namesakes) {
			return keep(namesakes[n-1])
		}
		if directory == nil {
			return keep(source.Actor{ID: answer})
		}
		lookup, cancel := context.WithTimeout(ctx, integration.LookupTime)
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
	return s.Ask(ctx, q)
}
