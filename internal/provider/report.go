package provider

import (
	"fmt"
	"slices"
)

// A Report is what a Checker has found. Only what is sure to fail is a problem, since a problem stops the run.
type Report struct {
	// Problems each say what to do about them.
	Problems []string
	Notes    []string
}

// Fail adds a problem, unless it is nil or there already. It reports whether there was one.
func (r *Report) Fail(problem error) bool {
	if problem != nil && !slices.Contains(r.Problems, problem.Error()) {
		r.Problems = append(r.Problems, problem.Error())
	}
	return problem != nil
}

// Note adds what the operator should know.
func (r *Report) Note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Notes, note) {
		r.Notes = append(r.Notes, note)
	}
}

// Skip notes that something could not be checked, if there is a cause. It reports whether there is.
func (r *Report) Skip(what string, cause error) bool {
	if cause != nil {
		r.Note("%s could not be checked: %v", what, cause)
	}
	return cause != nil
}

// A Quota is a limit of the cloud's, and what a run would take of it.
type Quota struct {
	What string
	// Limit is negative where there is none.
	Limit, Used, Needed int
}

// Fit adds a problem if a quota has too little left.
func (r *Report) Fit(q Quota, remedy string) {
	if q.Needed > 0 && q.Limit >= 0 && q.Used+q.Needed > q.Limit {
		r.Fail(fmt.Errorf("the quota of %s is %d, with %d in use, and this run needs %d more: %s",
			q.What, q.Limit, q.Used, q.Needed, remedy))
	}
}

// Pools returns the pools of some machines, sorted, and how many of the machines each has.
func Pools(machines []Wanted) (names []string, counts map[string]int) {
	counts = map[string]int{}
	for _, m := range machines {
		names = append(names, m.Pool)
		counts[m.Pool]++
	}
	slices.Sort(names)
	return slices.Compact(names), counts
}
