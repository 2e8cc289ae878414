// Package progress is how long work tells the operator what it is doing.
package progress

// A Reporter receives progress from many goroutines at once.
type Reporter interface {
	// Start announces work on a subject: a host, a component or the cluster.
	Start(subject, action string) Task
	// Note says something that the operator should read, such as a warning.
	Note(format string, args ...any)
}

// A Task is one piece of work under way.
type Task interface {
	// Update replaces the detail shown beside the task: bytes so far, or what it waits for.
	Update(detail string)
	// End finishes the task; a nil error is success.
	End(err error)
}

// Do runs work as one task.
func Do(r Reporter, subject, action string, work func(Task) error) error {
	task := r.Start(subject, action)
	err := work(task)
	task.End(err)
	return err
}

// Discard is a Reporter and a Task that show nothing.
type Discard struct{}

func (Discard) Start(string, string) Task { return Discard{} }
func (Discard) Note(string, ...any)       {}
func (Discard) Update(string)             {}
func (Discard) End(error)                 {}
