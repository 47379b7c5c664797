package life

// Sentences are all that the host itself says to people, in one language.
type Sentences struct {
	WhichStop, NoneToStop                                            string
	WhoAnswers                                                       string
	WorkLost                                                         string
	Disclosure, Ack, Declined, Unavailable, Outage, Flooded          string
	Remembered, WillRemember, Forgot, MoreLessons                    string
	Ready, Done, Pushed, Patch, Attached, Dropped, Closed            string
	NeedsPerson, Failed, Hanging, Loop, Steps, Tokens, Dollars       string
	Red, Approval, Hung, Conflicts, Rejected, Lost, TooLarge, Rounds string
	OnBase, Unfinished, Gates, Unseen, Unreachable, Delayed, Refused string
	Yielded, Untitled, GaveUp                                        string
	AskThere, OutOfReach                                             string
	Findings, NoFindings, MoreFindings, OldFindings                  string
}

// English is the default language.
var English = Sentences{
	WhichStop:   "Which of these should I stop? Reply here, or say stop in its thread.",
	NoneToStop:  "I found nothing of yours to stop here. To stop a particular request, say stop in its thread.",
	WhoAnswers:  "A maintainer's reply lets the work go on.",
	WorkLost:    "My work on this was lost before it was pushed, so nothing has been changed. Reply here to have me do it again.",
	Disclosure:  "An automated agent wrote this.",
	Ack:         "I'm on it: %s",
	Declined:    "I didn't take this up as work. If you want a change, tell me what it is.",
	Unavailable: "I can't reach my model. Your request is saved, and I'll take it up when the model is back.",
	Flooded:     "I've posted ten messages here within an hour, so I'm going quiet and taking no new requests here. Ask again later.",

	Remembered:   "Remembered: %s",
	WillRemember: "To be remembered once merged: %s",
	Forgot:       "Forgot: %s",
	MoreLessons:  "(and %d more)",

	Ready:       "The change is ready for review.",
	Done:        "Done.",
	Pushed:      "The change is on the branch `%s`.",
	Patch:       "I can't push to this branch, so the change is attached as a patch.",
	Attached:    "My message is long, so it is attached.",
	Dropped:     "I looked into this and made no change.",
	Closed:      "The pull request was closed before it was ready, so I've stopped.",
	NeedsPerson: "I need a person before I can go on. The operator has the details.",
	Failed:      "I hit an error that I couldn't get past. The operator can see its cause; reply here to have me try again.",
	Hanging:     "I stopped without a result. Reply here to have me try again.",
	Steps:       "I didn't finish within %d steps. My work so far is kept; reply here to have me go on.",
	Tokens:      "This ticket has used its token budget. My work so far is kept; someone on my allow list can reply here to have me go on.",
	Dollars:     "This ticket has used its budget of $%.2f. My work so far is kept; someone on my allow list can reply here to have me go on.",
	Outage:      "I can't reach my model. My work so far is kept, and I'll go on by myself when the model is back.",
	Loop:        "I kept repeating %s with the same result, so I stopped. My work so far is kept; reply here with a hint to have me go on.",
	Red:         "Checks still fail after three fixes (%s). A person needs to look.",
	Approval:    "Checks need a person's approval before they can run (%s).",
	Hung:        "Checks have not finished in an hour (%s). A person needs to look.",
	Conflicts:   "The pull request conflicts with its base branch, and I couldn't resolve that. A person needs to.",
	Rejected:    "I couldn't deliver the change, which is kept: %s Reply here once that is fixed.",
	OnBase:      "These checks fail, here and on the base branch: %s.",
	Unfinished:  "These checks haven't finished: %s.",
	Gates:       "These checks wait for a person: %s.",
	Unseen:      "I couldn't see %s.",
	Unreachable: "I couldn't get the repository: %s My work so far is kept; reply here once that is fixed.",
	Refused:     "My push was rejected: %s",
	Delayed:     "I haven't been able to deliver the change: %s It is kept, and I'll keep trying.",
	Lost:        "I can no longer follow the pull request: %s",
	TooLarge:    "I can't push to this branch, and the change is too large for a patch. Allow edits by maintainers, then reply here.",
	Rounds:      "%s still has findings after three rounds. I'm leaving those to a person.",
	Yielded:     "%s already has this change, so I'm closing my pull request.",
	GaveUp:      "%s I've stopped work on the pull request, which isn't ready to merge. Reply here, or close it.",
	Untitled:    "Change for ticket %s",

	Findings:     "New findings: %d.",
	NoFindings:   "I have no new findings.",
	MoreFindings: "Findings left out for length: %d.",
	OldFindings:  "Findings of my earlier review that still stand: %d.",
	AskThere:     "“%s” belongs in %s, which I can't change from here. Mention me in an issue there.",
	OutOfReach:   "“%s” belongs in %s, which I can't work in from here.",
}

// Chinese is Simplified Chinese.
var Chinese = Sentences{
	WhichStop:   "要停止哪一项？请在此回复，或在它的话题里说停止。",
	NoneToStop:  "这里没有你的任务需要停止。如需停止某个请求，请在它的话题里说停止。",
	WhoAnswers:  "维护者回复后，工作才会继续。",
	WorkLost:    "我的改动在推送之前丢失了，所以没有任何修改生效。在这里回复，我会重做。",
	Disclosure:  "此内容由自动化智能体撰写。",
	Ack:         "正在处理：%s",
	Declined:    "我没有把这条消息当作任务。如需我处理，请说明要改什么。",
	Unavailable: "我暂时连不上模型。请求已保存，恢复后会继续处理。",
	Flooded:     "我一小时内已在这里发了十条消息，暂时不再发言，也不接受这里的新请求。请稍后再提。",

	Remembered:   "已记住：%s",
	WillRemember: "合并后将记住：%s",
	Forgot:       "已忘记：%s",
	MoreLessons:  "（另有 %d 条）",

	Ready:       "改动已完成，请审阅。",
	Done:        "已完成。",
	Pushed:      "改动在分支 `%s` 上。",
	Patch:       "我无法推送到这个分支，改动见所附补丁。",
	Attached:    "内容较长，见附件。",
	Dropped:     "我看过了，没有需要改动的地方。",
	Closed:      "拉取请求在完成前被关闭，我已停止处理。",
	NeedsPerson: "我需要有人协助才能继续，详情请向运维人员了解。",
	Failed:      "我遇到了无法恢复的错误，已停止。运维人员可以查看原因；在此回复即可重试。",
	Hanging:     "我停了下来，但没有得出结果。在此回复即可重试。",
	Steps:       "我在 %d 步之内没有完成。进度已保留，在此回复即可继续。",
	Tokens:      "这项任务的 token 预算已用完。进度已保留，允许名单上的人在此回复即可继续。",
	Dollars:     "这项任务的预算（%.2f 美元）已用完。进度已保留，允许名单上的人在此回复即可继续。",
	Outage:      "我暂时连不上模型。进度已保留，恢复后会自动继续。",
	Loop:        "我一直在重复 %s，结果始终相同，因此停了下来。进度已保留，在此回复并给些提示即可继续。",
	Red:         "修复三次后检查仍未通过（%s），需要有人查看。",
	Approval:    "检查需要有人批准后才能运行（%s）。",
	Hung:        "检查已运行一小时仍未结束（%s），需要有人查看。",
	Conflicts:   "拉取请求与基础分支冲突，我没能解决，需要有人处理。",
	Rejected:    "我无法交付改动，工作已保留：%s 解决后在此回复即可重试。",
	OnBase:      "这些检查在此处和基础分支上都未通过：%s。",
	Unfinished:  "这些检查尚未结束：%s。",
	Gates:       "这些检查在等人处理：%s。",
	Unseen:      "我看不到这些检查的结果：%s。",
	Unreachable: "我无法获取代码仓库：%s 进度已保留，解决后在此回复即可重试。",
	Refused:     "我的推送被拒绝了：%s",
	Delayed:     "我一直未能交付改动：%s 工作已保留，我会继续重试。",
	Lost:        "我无法继续跟进拉取请求：%s",
	TooLarge:    "我无法推送到这个分支，改动又太大，不能作为补丁发送。请允许维护者编辑后在此回复。",
	Rounds:      "%s 在三轮之后仍有意见，剩下的留给人来判断。",
	Yielded:     "%s 已包含这项改动，因此我关闭了自己的拉取请求。",
	GaveUp:      "%s 我已停止处理这个拉取请求，它还不能合并。请在此回复，或将其关闭。",
	Untitled:    "任务 %s 的改动",

	Findings:     "新发现 %d 个问题。",
	NoFindings:   "没有发现新的问题。",
	MoreFindings: "另有 %d 个问题因篇幅未列出。",
	OldFindings:  "此前评审提出的 %d 个问题仍然存在。",
	AskThere:     "“%s”属于 %s，我无法从这里修改它。请在该仓库的议题中提及我。",
	OutOfReach:   "“%s”属于 %s，我无法从这里处理它。",
}
