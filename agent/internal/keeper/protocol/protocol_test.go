package protocol

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// A keeper of version 1 may outlive any number of upgrades, so what it is sent must not drift.
func TestVersion1IsStillSpoken(t *testing.T) {
	want, err := os.ReadFile("testdata/v1-link.json")
	if err != nil {
		t.Fatal(err)
	}
	var request Request
	if err := json.Unmarshal(want, &request); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(request); err != nil || !bytes.Equal(got, bytes.TrimSpace(want)) {
		t.Errorf("got %s (%v)\nwant %s", got, err, want)
	}
}
