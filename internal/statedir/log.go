package statedir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	logFolder = "logs"
	keptLogs  = 20
)

// A Log is the file of one run. It drops what is written until it is opened, so commands that only read leave none.
type Log struct {
	mu   sync.Mutex
	file *os.File
}

// Open starts a file in a state folder, unless the log has one, and deletes the oldest there.
func (l *Log) Open(dir Dir) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		return nil
	}
	if err := os.MkdirAll(dir.Path(logFolder), 0o700); err != nil {
		return err
	}
	dir.deleteLogs(keptLogs - 1)
	name := filepath.Join(logFolder, time.Now().UTC().Format("20060102T150405.000Z")+".log")
	var err error
	l.file, err = os.OpenFile(dir.Path(name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return len(line), nil
	}
	return l.file.Write(line)
}

// Close returns the file's path, or "" if there is none.
func (l *Log) Close() (path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return ""
	}
	path = l.file.Name()
	_ = l.file.Close()
	l.file = nil
	return path
}

// deleteLogs keeps the newest. Their names sort by time.
func (d Dir) deleteLogs(keep int) {
	entries, _ := os.ReadDir(d.Path(logFolder))
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !strings.HasSuffix(e.Name(), "Z.log") })
	for _, entry := range entries[:max(0, len(entries)-keep)] {
		_ = os.Remove(filepath.Join(d.Path(logFolder), entry.Name()))
	}
}
