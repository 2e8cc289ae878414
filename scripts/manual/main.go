// Manual writes Slipway's man pages and completions into a folder.
package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"

	"github.com/spf13/cobra/doc"

	"slipway/internal/cli"
)

func main() {
	root, man, completions := cli.Commands(), filepath.Join(os.Args[1], "man"), filepath.Join(os.Args[1], "completions")
	root.DisableAutoGenTag = true
	if err := errors.Join(os.MkdirAll(man, 0o755), os.MkdirAll(completions, 0o755),
		doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "Slipway"}, man),
		root.GenBashCompletionFileV2(completions+"/slipway.bash", true),
		root.GenZshCompletionFile(completions+"/_slipway"),
		root.GenFishCompletionFile(completions+"/slipway.fish", true)); err != nil {
		log.Fatal(err)
	}
}
