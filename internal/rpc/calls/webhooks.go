package calls

import (
	"strings"

	"orch/proto"
)

// Webhooks.
var (
	WebhooksList = forAdmins[*proto.Empty, *proto.WebhookList]("webhooks.list", Reads, noLine)
	WebhooksTest = forAdmins[*proto.Name, *proto.Webhook]("webhooks.test", Changes, webhookLine)
)

// webhookLine leaves out a URL that was given for the name, since it is a secret.
func webhookLine(request *proto.Name) Line {
	if strings.Contains(request.Name, "/") {
		return Line{}
	}
	return Line{Text: request.Name}
}
