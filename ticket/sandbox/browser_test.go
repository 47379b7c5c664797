package sandbox_test

import "testing"

// The last two flags keep the browser from looking for its makers' servers.
func TestCase50_ChromiumTakesAScreenshot(t *testing.T) {
	need(t, "chromium")
	k := plain(t).open("t1")
	k.run(`echo '<h1>Kiln</h1>' > page.html
		chromium --headless --no-sandbox --screenshot=shot.png --no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND' page.html`)
	mentions(t, k.run("head -c 4 shot.png"), "PNG")
}
