// Call runs its arguments as a job: go build call.go && ./call COMMAND [ARG]...
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
)

type result struct {
	Outcome    string `json:"outcome"`
	ExitStatus int    `json:"exit_status"`
	Message    string `json:"message"`
	Stdout     string `json:"stdout"`
	Stderr     string `json:"stderr"`
}

func run(command []string) (result, error) {
	flags := []string{"--json", "--wall", "30s", "--output", "64k", "--"}
	output, err := exec.Command("supervisor", append(flags, command...)...).Output()
	// A failed job is a result too.
	var failed *exec.ExitError
	if err != nil && !errors.As(err, &failed) {
		return result{}, err
	}
	var r result
	err = json.Unmarshal(output, &r)
	return r, err
}

func main() {
	r, err := run(os.Args[1:])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(r.Stdout)
	fmt.Fprint(os.Stderr, r.Stderr)
	if r.Outcome != "exited" {
		fmt.Fprintf(os.Stderr, "%s: %s\n", r.Outcome, r.Message)
	}
	os.Exit(r.ExitStatus)
}
