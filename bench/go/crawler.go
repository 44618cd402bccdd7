// A crawler: a pool of fetchers follows the links in the pages of a server in the same process.
package main

import (
	"bufio"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	fetcherCount = 32
	linksPerPage = 8
	pathPrefix   = "/page/"
)

// parsePageNumber returns the number of the page whose path is in line, if it has a path.
func parsePageNumber(line string) (int, bool) {
	_, rest, found := strings.Cut(line, pathPrefix)
	if !found {
		return 0, false
	}
	digits, _, _ := strings.Cut(rest, `"`)
	page, err := strconv.Atoi(digits)
	require(err == nil)
	return page, true
}

// servePages answers each request line with a page that ends with an empty line. The links form a
// tree that is rooted at page 0 and wraps around, so every page is reachable.
func servePages(conn net.Conn, pageCount int) {
	defer conn.Close()
	requests, reply := bufio.NewScanner(conn), bufio.NewWriter(conn)
	for requests.Scan() {
		page, _ := parsePageNumber(requests.Text())
		fmt.Fprintf(reply, "<h1>Page %d</h1>\n", page)
		for i := range linksPerPage {
			fmt.Fprintf(reply, "<a href=\""+pathPrefix+"%d\">link</a>\n", (page*linksPerPage+i+1)%pageCount)
		}
		reply.WriteByte('\n')
		require(reply.Flush() == nil)
	}
}

type crawlState struct {
	frontier     chan int
	pendingPages sync.WaitGroup
	visitedLock  sync.Mutex
	visited      []bool
}

func (crawl *crawlState) enqueueIfUnvisited(page int) {
	crawl.visitedLock.Lock()
	wasVisited := crawl.visited[page]
	crawl.visited[page] = true
	crawl.visitedLock.Unlock()
	if !wasVisited {
		crawl.pendingPages.Add(1)
		crawl.frontier <- page
	}
}

// fetchPages fetches pages over one connection, and returns the sum of their links' targets.
func (crawl *crawlState) fetchPages(address string) int {
	conn, err := net.Dial("tcp", address)
	require(err == nil)
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	targetSum := 0
	for page := range crawl.frontier {
		_, err := fmt.Fprintf(conn, "GET "+pathPrefix+"%d\n", page)
		require(err == nil)
		for lines.Scan() && len(lines.Bytes()) > 0 {
			if target, found := parsePageNumber(lines.Text()); found {
				targetSum += target
				crawl.enqueueIfUnvisited(target)
			}
		}
		crawl.pendingPages.Done()
	}
	return targetSum
}

func benchCrawler(pageCount int) float64 {
	listener := listenOnLoopback()
	go func() {
		for range fetcherCount {
			conn, err := listener.Accept()
			require(err == nil)
			go servePages(conn, pageCount)
		}
	}()

	start := time.Now()
	crawl := crawlState{frontier: make(chan int, pageCount), visited: make([]bool, pageCount)}
	crawl.enqueueIfUnvisited(0)
	go func() {
		crawl.pendingPages.Wait()
		close(crawl.frontier)
	}()
	targetSum := runMany(fetcherCount, func(int) int { return crawl.fetchPages(listener.Addr().String()) })
	result := nsPerOp(start, pageCount)

	// Each page is the target of linksPerPage links.
	require(targetSum == linksPerPage*pageCount*(pageCount-1)/2)
	return result
}

func init() {
	workloads["crawler"] = benchCrawler
}
