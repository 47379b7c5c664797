package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestNext(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, after, want string }{
		{"the zone's morning, before and after a change", "0 9 * * mon", "Europe/Berlin", "2027-03-20T00:00", "03-22T08:00 03-29T07:00"},
		{"a skipped time comes at the end of the gap", "30 2 * * *", "Europe/Berlin", "2027-03-27T00:00", "03-27T01:30 03-28T01:00 03-29T00:30"},
		{"skipped times come as one", "*/20 2-3 * * *", "Europe/Berlin", "2027-03-28T00:00", "03-28T01:00 03-28T01:20"},
		{"a repeated time comes once", "30 2 * * *", "Europe/Berlin", "2027-10-30T12:00", "10-31T00:30 11-01T01:30"},
		{"also when asked in the second pass", "30 2 * * *", "Europe/Berlin", "2027-10-31T01:10", "11-01T01:30"},
		{"a repeated hour of an hourly one", "@hourly", "america/new_york", "2027-11-07T04:30", "11-07T05:00 11-07T07:00"},
		{"a skipped midnight", "@daily", "America/Santiago", "2027-09-04T12:00", "09-05T04:00 09-06T03:00"},
		{"half an hour skipped", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02T00:00", "10-02T15:30 10-03T15:15"},
		{"far ahead of UTC", "0 0 1 * *", "Pacific/Kiritimati", "2027-01-01T00:00", "01-31T10:00"},
		{"a day or a weekday, as in crontab", "0 0 13 * FRI", "utc", "2027-01-05T00:00", "01-08T00:00 01-13T00:00 01-15T00:00"},
		{"7 is Sunday", " 0\t0 * * 7\r\n", "", "2027-01-05T00:00", "01-10T00:00"},
		{"a leap day", "0 0 29 2 *", "", "2096-03-01T00:00", "02-29T00:00"},
	} {
		s := Schedule{Cron: c.cron, Zone: c.zone}
		at, err := time.Parse("2006-01-02T15:04", c.after)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for range strings.Fields(c.want) {
			at = s.Next(at)
			got = append(got, at.Format("01-02T15:04"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestCronLinesThatAreRefused(t *testing.T) {
	for _, line := range []string{"", "0 9 * *", "0 0 9 * * mon", "61 * * * *", "0 0 30 2 *", "0 9 * * someday", "@every 1s", "@reboot", "TZ=UTC 0 9 * * *", "*/0 * * * *", strings.Repeat("1,", 1<<16)} {
		s := Schedule{Name: "deps", Cron: line, Repository: "acme/kiln", Request: "Update."}
		if got := fmt.Sprint(s.Check()); !strings.HasPrefix(got, "[cron: ") || len(got) > 500 || !s.Next(time.Now()).IsZero() {
			t.Errorf("%.20q: got %.600s", line, got)
		}
	}
}
