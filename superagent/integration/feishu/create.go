package feishu

import (
	"context"
	"fmt"

	"github.com/larksuite/oapi-sdk-go/v3/scene/registration"
	"github.com/skip2/go-qrcode"

	"github.com/superagent/superagent/source"
	"github.com/superagent/superagent/source/feishu"
	"github.com/superagent/superagent/superagent/integration"
)

// createApp has a person confirm a new app, with the permissions and events that
// the agent needs and no others. That person may then ask for work.
func createApp(ctx context.Context, in integration.Interview) error {
	addons := &registration.AppAddons{Preset: new(false)}
	for _, scope := range feishu.Scopes() {
		addons.Scopes.Tenant = append(addons.Scopes.Tenant, scope.Name)
	}
	addons.Events.Items.Tenant = feishu.Events()
	server := in.Flag("chat-url")
	app, err := registration.RegisterApp(ctx, &registration.Options{
		Source: "superagent", Domain: server, LarkDomain: server, CreateOnly: true, Addons: addons,
		AppPreset: &registration.AppPreset{Name: "Superagent"},
		OnQRCode:  func(code *registration.QRCodeInfo) { showCode(in, code) },
	})
	if err != nil {
		return fmt.Errorf("the app was not created: %w", err)
	}
	in.Note("Created the app %s.", app.ClientID)
	if err := in.KeepSecret(secretVariable, app.ClientSecret); err != nil {
		return source.Permanent(fmt.Errorf("save the secret of %s: %w", app.ClientID, err), "Give that id instead, and copy its secret from the developer console.")
	}
	in.Set("app_id", app.ClientID)
	owner := app.UserInfo
	if owner == nil {
		return nil
	}
	switch {
	case server != "":
	case owner.TenantBrand == lark:
		in.Set("base_url", feishu.LarkURL)
	case owner.TenantBrand == feishu.Name:
		in.Set("base_url", "")
	}
	if owner.OpenID != "" {
		in.Allow([]string{owner.OpenID})
	}
	return nil
}

func showCode(in integration.Interview, info *registration.QRCodeInfo) {
	code, err := qrcode.New(info.URL, qrcode.Low)
	if err == nil { // otherwise the link is too long for one
		in.Show(code.ToSmallString(false))
	}
	in.Note("Scan the code with Feishu or Lark, or open this link, within %d minutes:", info.ExpireIn/60)
	in.Show(source.Visible(info.URL))
}
