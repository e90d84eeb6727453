// Without cgo, Go sets its signal handlers by system calls of its own, and ends the program for a
// signal that it does not expect. As a position-independent executable, it still takes the agent.
// build: CGO_ENABLED=0 GOCACHE={dir}/cache GOPATH={dir}/path go build -buildmode=pie -o {exe} {src}
// exit: 0

package main

func main() {
	x := uint32(1)
	for i := 0; i < 500000000; i++ {
		x = x*1664525 + 1013904223
	}
	println(x)
}
