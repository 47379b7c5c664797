//go:build !race

package markdowntest

const raceDetector = false
