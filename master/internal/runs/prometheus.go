package runs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

const maxAnswer = 16 << 20

// query answers a check of health that is put to a Prometheus.
func (d *Driver) query(tx *store.Tx, r *run, id string, query *orchestrate.Query) {
	d.background(tx, r, func(ctx context.Context, _ *setting, err error) func(*store.Tx) {
		if err == nil {
			err = askPrometheus(ctx, query)
		}
		status, comment := proto.NodeStatus_NODE_STATUS_OK, ""
		if err != nil {
			status, comment = proto.NodeStatus_NODE_STATUS_FAILED, err.Error()
		}
		return func(tx *store.Tx) { d.answerResult(tx, r, id, "", status, nil, comment) }
	})
}

// askPrometheus returns nil only if the query gives a sample.
func askPrometheus(ctx context.Context, query *orchestrate.Query) error {
	ctx, cancel := context.WithTimeout(ctx, query.Timeout)
	defer cancel()
	address, _ := url.JoinPath(query.Server, "api/v1/query") // it was parsed when its plan was read
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	parameters := request.URL.Query()
	parameters.Set("query", query.Text)
	request.URL.RawQuery, request.Close = parameters.Encode(), true
	response, err := http.DefaultClient.Do(request)
	if failure, is := errors.AsType[*url.Error](err); is {
		return fmt.Errorf("it does not answer: %w", failure.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct {
		Status, Error string
		Data          struct {
			ResultType string
			Result     []any
		}
	}
	err = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&answer)
	result := answer.Data.Result
	switch {
	case answer.Error != "":
		return fmt.Errorf("it refuses the query: %s", answer.Error)
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("it answers %s", response.Status)
	case err != nil || answer.Status != "success":
		return fmt.Errorf("its answer is not that of a Prometheus, or is over %d MiB", maxAnswer>>20)
	case len(result) == 0:
		return fmt.Errorf("the query gives no sample: %s", query.Text)
	case answer.Data.ResultType == "scalar" && len(result) == 2 && (result[1] == "0" || result[1] == "NaN"):
		// A scalar is always there, so a comparison of two can only fail in this way.
		return fmt.Errorf("the query gives %s: %s", result[1], query.Text)
	}
	return nil
}
