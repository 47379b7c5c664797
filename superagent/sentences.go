package superagent

// Language is a language of the host's own sentences.
type Language string

// The languages.
const (
	English Language = "en"
	Chinese Language = "zh"
)

// sentences are all that the host itself says to people.
type sentences struct {
	disclosure, ack, declined, unavailable, flooded                  string
	ready, done, pushed, patch, attached, dropped, closed            string
	needsPerson, failed, hanging, steps, tokens                      string
	red, approval, hung, conflicts, rejected, lost, tooLarge, rounds string
	outage, dollars, loop                                            string
	yielded, untitled, gaveUp                                        string
}

func (l Language) sentences() *sentences {
	if l == Chinese {
		return &sentences{
			disclosure:  "此内容由自动化智能体撰写。",
			ack:         "正在处理：%s",
			declined:    "我没有把这条消息当作任务。如需我处理，请说明要改什么。",
			unavailable: "我暂时连不上模型。请求已保存，恢复后会继续处理。",
			flooded:     "我一小时内已在这里发了十条消息，暂时不再发言，也不接受这里的新请求。请稍后再提。",
			ready:       "改动已完成，请审阅。",
			done:        "已完成。",
			pushed:      "改动在分支 `%s` 上。",
			patch:       "我无法推送到这个分支，改动见所附补丁。",
			attached:    "内容较长，见附件。",
			dropped:     "我看过了，没有需要改动的地方。",
			closed:      "拉取请求在完成前被关闭，我已停止处理。",
			needsPerson: "我需要有人协助才能继续，详情请向运维人员了解。",
			failed:      "我遇到了无法恢复的错误，已停止。运维人员可以查看原因；在此回复即可重试。",
			hanging:     "我停了下来，但没有得出结果。在此回复即可重试。",
			steps:       "我在 %d 步之内没有完成。进度已保留，在此回复即可继续。",
			tokens:      "这项任务的 token 预算已用完。进度已保留，在此回复即可继续。",
			dollars:     "这项任务的预算（%.2f 美元）已用完。进度已保留，在此回复即可继续。",
			outage:      "我暂时连不上模型。进度已保留，恢复后会自动继续。",
			loop:        "我一直在重复 %s，结果始终相同，因此停了下来。进度已保留，在此回复并给些提示即可继续。",
			red:         "修复三次后检查仍未通过（%s），需要有人查看。",
			approval:    "检查需要有人批准后才能运行（%s）。",
			hung:        "检查已运行一小时仍未结束（%s），需要有人查看。",
			conflicts:   "拉取请求与基础分支冲突，我没能解决，需要有人处理。",
			rejected:    "我无法交付改动，工作已保留：%s 解决后在此回复即可重试。",
			lost:        "我无法继续跟进拉取请求：%s",
			tooLarge:    "我无法推送到这个分支，改动又太大，不能作为补丁发送。请允许维护者编辑后在此回复。",
			rounds:      "%s 在三轮之后仍有意见，剩下的留给人来判断。",
			yielded:     "%s 已包含这项改动，因此我关闭了自己的拉取请求。",
			gaveUp:      "%s 我已停止处理这个拉取请求，它还不能合并。请在此回复，或将其关闭。",
			untitled:    "任务 %s 的改动",
		}
	}
	return &sentences{
		disclosure:  "An automated agent wrote this.",
		ack:         "I'm on it: %s",
		declined:    "I didn't take this up as work. If you want a change, tell me what it is.",
		unavailable: "I can't reach my model. Your request is saved, and I'll take it up when the model is back.",
		flooded:     "I've posted ten messages here within an hour, so I'm going quiet and taking no new requests here. Ask again later.",
		ready:       "The change is ready for review.",
		done:        "Done.",
		pushed:      "The change is on the branch `%s`.",
		patch:       "I can't push to this branch, so the change is attached as a patch.",
		attached:    "My message is long, so it is attached.",
		dropped:     "I looked into this and made no change.",
		closed:      "The pull request was closed before it was ready, so I've stopped.",
		needsPerson: "I need a person before I can go on. The operator has the details.",
		failed:      "I hit an error that I couldn't get past. The operator can see its cause; reply here to have me try again.",
		hanging:     "I stopped without a result. Reply here to have me try again.",
		steps:       "I didn't finish within %d steps. My work so far is kept; reply here to have me go on.",
		tokens:      "This ticket has used its token budget. My work so far is kept; reply here to have me go on.",
		dollars:     "This ticket has used its budget of $%.2f. My work so far is kept; reply here to have me go on.",
		outage:      "I can't reach my model. My work so far is kept, and I'll go on by myself when the model is back.",
		loop:        "I kept repeating %s with the same result, so I stopped. My work so far is kept; reply here with a hint to have me go on.",
		red:         "Checks still fail after three fixes (%s). A person needs to look.",
		approval:    "Checks need a person's approval before they can run (%s).",
		hung:        "Checks have not finished in an hour (%s). A person needs to look.",
		conflicts:   "The pull request conflicts with its base branch, and I couldn't resolve that. A person needs to.",
		rejected:    "I couldn't deliver the change, which is kept: %s Reply here once that is fixed.",
		lost:        "I can no longer follow the pull request: %s",
		tooLarge:    "I can't push to this branch, and the change is too large for a patch. Allow edits by maintainers, then reply here.",
		rounds:      "%s still has findings after three rounds. I'm leaving those to a person.",
		yielded:     "%s already has this change, so I'm closing my pull request.",
		gaveUp:      "%s I've stopped work on the pull request, which isn't ready to merge. Reply here, or close it.",
		untitled:    "Change for ticket %s",
	}
}
