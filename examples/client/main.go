// Command client scales an app and waits for its processes.
//
//	go run ./examples/client APP COUNT
//
// It reaches the agent that COVEY_ADDR and COVEY_TOKEN, or COVEY_DATA_DIR, name.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"covey/transport/client"
	"covey/transport/wire"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: client APP COUNT")
	}
	if err := scale(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func scale(app, count string) error {
	mesh, err := client.New(client.Config{Addr: os.Getenv("COVEY_ADDR"), Token: os.Getenv("COVEY_TOKEN"), DataDir: os.Getenv("COVEY_DATA_DIR")})
	if err != nil {
		return err
	}
	defer mesh.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()

	if _, err := mesh.Scale(ctx, wire.ScaleRequest{App: app, Count: wire.Count(count)}); err != nil {
		return err
	}
	progress, err := mesh.Wait(ctx, wire.ProgressQuery{Apps: []string{app}}, nil)
	if err != nil {
		return err
	}
	if progress.Outcome != wire.OutcomeDone {
		return fmt.Errorf("not everything runs: %q", progress.Reasons)
	}
	fmt.Printf("%s runs %d processes\n", app, progress.Reached)
	return nil
}
