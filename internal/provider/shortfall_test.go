package provider

import (
	"errors"
	"slices"
	"testing"
)

func TestAMachineWithoutRoomIsLeftOutUnderAnyName(t *testing.T) {
	var s Shortfall
	var tried []string
	errFull := errors.New("full")
	makeIn := func(zone string) error { tried = append(tried, zone); return errFull }
	isFull := func(err error) bool { return errors.Is(err, errFull) }
	err := s.MakeAnywhere(Wanted{"spot-2", "spot"}, StartingWith("b", []string{"a", "b", "c"}), makeIn, isFull)
	if err != nil || !slices.Equal(tried, []string{"b", "a", "c"}) {
		t.Errorf("tried %q: %v", tried, err)
	}
	left := Without([]Wanted{{"node-1", "node"}, {"spot-3", "spot"}}, s.Machines())
	if !slices.Equal(left, []Wanted{{"node-1", "node"}}) {
		t.Errorf("left are %v", left)
	}
}
