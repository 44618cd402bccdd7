// Servers for bench-load to drive. A server prints its port, and never returns.
package main

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"net/http"
)

const body = "Hello, world!"

var reply = []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 13\r\n\r\n" + body)

// listenOnLoopback disables keep-alive probes, which Go would set up on each connection. weft's
// inherit them.
func listenOnLoopback() net.Listener {
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp", "127.0.0.1:0")
	require(err == nil)
	return listener
}

func listen() net.Listener {
	listener := listenOnLoopback()
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	return listener
}

func newServerWorkload(handler func(net.Conn)) func(int) float64 {
	return func(int) float64 {
		for listener := listen(); ; {
			conn, err := listener.Accept()
			require(err == nil)
			go func() {
				handler(conn)
				conn.Close()
			}()
		}
	}
}

func sendReplies(conn net.Conn) {
	buffer := make([]byte, 1024)
	for {
		if _, err := conn.Read(buffer); err != nil {
			return
		}
		conn.Write(reply)
	}
}

func echoBytes(conn net.Conn) {
	buffer := make([]byte, 64<<10)
	for {
		size, err := conn.Read(buffer)
		if err != nil {
			return
		}
		conn.Write(buffer[:size])
	}
}

func echoLines(conn net.Conn) {
	reader, writer := bufio.NewReader(conn), bufio.NewWriter(conn)
	for {
		line, err := reader.ReadSlice('\n')
		if err != nil {
			return
		}
		writer.Write(line)
		if reader.Buffered() == 0 {
			writer.Flush()
		}
	}
}

// serveHTTP serves from memory, the fastest way for net/http to give the example's reply.
func serveHTTP(int) float64 {
	contents, contentType := []byte(body), []string{"text/plain; charset=utf-8"}
	panic(http.Serve(listen(), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = contentType
		w.Write(contents)
	})))
}

func serveFiles(int) float64 {
	panic(http.Serve(listen(), http.FileServer(http.Dir("."))))
}

func init() {
	workloads["serve_replies"] = newServerWorkload(sendReplies)
	workloads["serve_echo"] = newServerWorkload(echoBytes)
	workloads["serve_lines"] = newServerWorkload(echoLines)
	workloads["serve_http"] = serveHTTP
	workloads["serve_files"] = serveFiles
}
