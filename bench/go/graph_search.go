// A level-by-level breadth-first search of a random directed graph, from vertex 0.
package main

import (
	"runtime"
	"sync/atomic"
	"time"
)

const outDegree = 8

// A graph holds the outDegree targets of each vertex.
type graph []int

func (edges graph) getTargets(vertex int) []int {
	return edges[vertex*outDegree:][:outDegree]
}

// searchGraph returns each vertex's level: 1 for vertex 0, and 0 for an unreachable vertex.
func searchGraph(edges graph, vertexCount int) []atomic.Int32 {
	levels := make([]atomic.Int32, vertexCount)
	frontier, nextFrontier := make([]int, 1, vertexCount), make([]int, vertexCount)
	levels[0].Store(1)
	chunkCount := runtime.GOMAXPROCS(0)
	for nextLevel := int32(2); len(frontier) > 0; nextLevel++ {
		var nextFrontierSize atomic.Int64
		runMany(chunkCount, func(chunk int) int {
			from, to := chunk*len(frontier)/chunkCount, (chunk+1)*len(frontier)/chunkCount
			for _, vertex := range frontier[from:to] {
				for _, target := range edges.getTargets(vertex) {
					if levels[target].Load() == 0 && levels[target].CompareAndSwap(0, nextLevel) {
						nextFrontier[nextFrontierSize.Add(1)-1] = target
					}
				}
			}
			return 0
		})
		frontier, nextFrontier = nextFrontier[:nextFrontierSize.Load()], frontier[:vertexCount]
	}
	return levels
}

// checkLevels compares levels with the result of a serial search.
func checkLevels(edges graph, levels []atomic.Int32) {
	expected := make([]int32, len(levels))
	expected[0] = 1
	for queue := make([]int, 1, len(levels)); len(queue) > 0; queue = queue[1:] {
		for _, target := range edges.getTargets(queue[0]) {
			if expected[target] == 0 {
				expected[target] = expected[queue[0]] + 1
				queue = append(queue, target)
			}
		}
	}
	for vertex, level := range expected {
		require(levels[vertex].Load() == level)
	}
}

func benchGraphSearch(vertexCount int) float64 {
	edges := newRandomItems(vertexCount * outDegree)
	for i := range edges {
		edges[i] = (edges[i] >> 31) % vertexCount // the low bits have short periods
	}
	start := time.Now()
	levels := searchGraph(edges, vertexCount)
	result := nsPerOp(start, vertexCount)
	checkLevels(edges, levels)
	return result
}

func init() {
	workloads["graph_search"] = benchGraphSearch
}
