package privacy

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// A name needs so many letters, and a number so many digits, to point at anyone.
	minLetters = 3
	minDigits  = 9
	// maxName is more bytes than any name or link has.
	maxName = 2000

	// A name begins and ends where no Latin letter or digit goes on.
	before = `(?:^|[^\p{Latin}\pN])`
	after  = `(?:[^\p{Latin}\pN]|$)`

	// What stands before or after an ordinary word when it means a person.
	credited = `(?:@|\b(?i:(?:reported|requested|asked|suggested|found|raised|spotted|proposed) by|thanks,?(?: to)?|per|cc|according to) |由|感谢)`
	speaking = `(?:['’]s (?:request|idea|report|message|suggestion)| (?:asked|asks|said|says|wants|wanted|reported|requested|noticed|found|suggested|mentioned|thinks|needs)\b|说|提出|反馈|报告)`
)

// name is a way to find one of a Record's Names.
type name struct {
	// hint is in the lower case of every text that pattern matches.
	hint string
	// pattern's groups together are the name as it was written.
	pattern *regexp.Regexp
}

// nameOf reports false for a text that points at nobody.
func nameOf(text string) (name, bool) {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return classOf(r) == gap })
	length := utf8.RuneCountInString(strings.Join(words, ""))
	chinese := strings.ContainsFunc(text, func(r rune) bool { return classOf(r) == han })
	switch {
	case len(text) > maxName, !utf8.ValidString(text), length < 2, length < minLetters && !chinese:
		return name{}, false
	case !strings.ContainsFunc(text, unicode.IsLetter) && length < minDigits:
		return name{}, false
	}
	exact := `(` + regexp.QuoteMeta(text) + `)`
	var pattern string
	switch {
	case strings.Contains(text, "://"):
		pattern = `(?i)` + exact + after
	case slices.ContainsFunc(words, func(word string) bool { return !ordinary[word] }):
		// Also as a path or an identifier spells it. Words hold nothing that needs quoting.
		pattern = `(?i)` + before + `(` + strings.Join(words, `[^\pL\pN\n]{0,3}`) + `)` + after
	case len(words) > 1:
		pattern = before + exact + after
	default:
		pattern = credited + exact + after + `|` + before + exact + speaking
	}
	return name{words[0], regexp.MustCompile(pattern)}, true
}

// ordinary holds the words that people, accounts and chats are also called by.
// Alone, one of them is taken for a name only where the sentence makes it one.
var ordinary = func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`
		ace ada amber angel apple april archer art ash aspen august aurora autumn baker banks bear bell berry best bill bird
		bishop black blue bob bond boss brand branch brook brown buck bud burn bush buster candy carol case cash chance charity
		chase cherry chip chuck clay cliff cloud coco cole colt cook cooper cross crystal daisy dale dash dawn day dean delta
		destiny diamond dick don dot drew duke dusty earl early echo eden ember eve faith fan fern field fields finch fisher flint
		flora ford forest forrest fox frank free frost gale gene ginger glen gold golden good grace graham grant gray green grey
		guy hall hardy harmony hazel heath heather hero hill holly honey hope house hunter indigo iris ivy jack jade jan jasmine
		java jay jenkins jet jewel job joy judge julia jun june justice key king kit knight lake lance lane law lee lib light lily lin link
		little long love low lucky luna major man mar marina mark marks marshall mason mat matt max may melody mercy merry
		mike miles miller min mint misty mobile moon more nat new nick noble north nova ocean olive opal page paige park parker pascal pat patch
		patience pearl penny pepper perl peter phoenix pierce pike ping pip piper pool pop poppy porter post price prince queen rain
		randy raven ray read red reed rex rich ring river rob robin rock rocky rod roman root rose rowan ruby rust rusty sage
		sandy scout shadow sharp shell short skip sky small smart smith snow sol song spring star sterling stone storm strong sue
		summer sun sunny swift tab tag tan taylor terra tim timber tom tony trace trinity trip van victor violet wade walker wall
		ward wave webb wells west white will willow win winter wise wolf wood woods wren young zen

		admin agent alerts anonymous api app asker assistant author backend bot bugs build chat client code customer data demo
		deploy design dev developer docs eng engineer engineering frontend general guest help infra lead main manager member
		monitor office oncall operator ops owner platform product random release releases review sales security server service
		staff support system team test tester unknown user web

		安全 安静 白云 测试 晨光 成功 成果 程序 东方 方便 方程 方法 方向 方圆 高峰 高明 高兴 管理员 光明 和平 开发 康健 黎明
		明天 平安 清楚 文静 文明 向上 行政 杨柳 阳光 用户 运维 周期 周全`) {
		set[word] = true
	}
	return set
}()
