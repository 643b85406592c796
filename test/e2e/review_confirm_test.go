package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestAReviewTakesATimerOverHTTP(t *testing.T) {
	t.Parallel()
	f := harness.New(t, reviewTree, "--http-listen", "127.0.0.1:0")
	f.Join("pool", "w1")
	web, apply := f.Web(), "/api/v1/reviews/"+reviewOf(f.JSON("apply", "w1", "app", "--test")).Review+"/apply"
	web.Post(apply, `{"confirm": "0s"}`).Is(http.StatusBadRequest)
	job := web.Post(apply, `{"confirm": "1m"}`).Is(http.StatusAccepted).Text("job")
	assert.Contains(t, web.Get("/api/v1/jobs/"+job+"?wait=true").Is(http.StatusOK).Body, `"ok":true`)
	f.Minions["w1"].AwaitOutput("job confirmed")
}
