package feishu

import (
	"encoding/json"
	"testing"
)

func TestCase107_Cards(t *testing.T) {
	const second = `{"schema":"2.0","config":{"summary":{"content":"HIDDEN"}},
		"header":{"title":{"tag":"plain_text","content":"Alert"},"subtitle":{"tag":"plain_text","i18n_content":{"en_us":"kiln 7"}}},
		"body":{"elements":[
			{"tag":"column_set","columns":[{"tag":"column","elements":[{"tag":"markdown","content":"Heat <font color='red'>1400</font><!-- HIDDEN -->"}]}]},
			{"tag":"collapsible_panel","header":{"title":{"tag":"markdown","content":"Trace"}},"elements":[{"tag":"div","text":{"tag":"plain_text","content":"line 9"}}]},
			{"tag":"table","columns":[{"name":"k","display_name":"Kiln"},{"name":"t","display_name":"Heat"}],"rows":[{"k":[{"text":"7"}],"t":1400,"x":"HIDDEN"}]},
			{"tag":"img","img_key":"img_1","alt":{"tag":"plain_text","content":"HIDDEN"}},
			{"tag":"button","text":{"tag":"plain_text","content":"Open"},"behaviors":[{"type":"open_url","default_url":"https://example.com/7"},{"type":"callback","value":"HIDDEN"}]}]}}`
	const want = "Alert\nkiln 7\nHeat 1400\nTrace\nline 9\n| Kiln | Heat |\n| 7 | 1400 |\n[image: feishu:om_1/img_1]\n[button: Open] (https://example.com/7)"
	expect(t, "interactive", second, nil, want, false)

	quoted, _ := json.Marshal(second)
	expect(t, "interactive", `{"title":null,"elements":[[{"tag":"text","text":"Please upgrade"}]],"user_dsl":`+string(quoted)+`}`, nil, want, false)

	const first = `{"header":{"title":{"tag":"plain_text","i18n":{"zh_cn":"告警"}}},"i18n_elements":{"zh_cn":[
		{"tag":"div","fields":[{"is_short":true,"text":{"tag":"lark_md","content":"**级别** P1"}}]},
		{"tag":"note","elements":[{"tag":"plain_text","content":"值班"}]}]}}`
	expect(t, "interactive", first, nil, "告警\n级别 P1\n值班", false)
}
