package record

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func sample(t *testing.T) ([]byte, *Record) {
	t.Helper()
	data, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	r, err := Parse(data)
	if err != nil {
		t.Fatal(err)
	}
	return data, r
}

// Clusters hold such records, so the sample is never edited: a new format gets a sample of its own.
func TestFormat1AlwaysOpens(t *testing.T) {
	data, r := sample(t)
	strict := json.NewDecoder(bytes.NewReader(data))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(Record)); err != nil {
		t.Errorf("a stored field would be lost: %v", err)
	}
	again, err := Parse(encode(r))
	if err != nil || !again.SameAs(r) {
		t.Fatalf("it does not survive being stored again: %v", err)
	}
	if again.Etcd.Members["master-1"] != 18446744073709551557 || string(again.Keys.Encryption[0].Secret) != "sample" ||
		!slices.Equal(again.Holders(), []string{"master-1"}) {
		t.Errorf("got %+v", again)
	}
	stamp, err := ParseStamp([]byte(`{"format": 1, "uid": "u", "cluster": "demo", "host": "a"}`))
	if err != nil || *stamp != (Stamp{Format: 1, UID: "u", Cluster: "demo", Host: "a"}) {
		t.Errorf("got %+v, %v", stamp, err)
	}
}

func TestANewerFormatIsRefusedAndNotCalledDamaged(t *testing.T) {
	_, err := Parse([]byte(`{"format": 99, "hosts": ["another shape"]}`))
	if _, damaged := errors.AsType[*DamagedError](err); err == nil || damaged || !strings.Contains(err.Error(), "use a newer Slipway") {
		t.Errorf("got %v", err)
	}
}

func TestEveryCutRecordIsDamaged(t *testing.T) {
	data, _ := sample(t)
	for n := range len(bytes.TrimSpace(data)) {
		if _, err := Parse(data[:n]); err == nil || err.Error() != "its record is damaged" {
			t.Fatalf("cut at %d: got %v", n, err)
		}
	}
}

func TestOrderAndSameness(t *testing.T) {
	_, r := sample(t)
	later, higher := r.Clone(), r.Clone()
	later.Written = r.Written.Add(time.Second)
	higher.Serial, higher.Written = r.Serial+1, time.Time{}
	if !r.NewerThan(nil) || r.NewerThan(r) || !later.NewerThan(r) || !higher.NewerThan(later) || later.NewerThan(higher) {
		t.Error("the serial must decide, and the time only break a tie")
	}
	entry := r.Hosts["master-1"]
	entry.Login = &Login{Address: entry.Login.Address, User: "colleague"}
	higher.Hosts["master-1"], higher.Spec = entry, "other text"
	if !higher.SameAs(r) {
		t.Error("another operator's login counts as a difference")
	}
	delete(higher.Etcd.Members, "master-1")
	if higher.SameAs(r) {
		t.Error("a lost member is no difference, or a clone shares its map")
	}
}
