package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"golang.org/x/time/rate"
)

func main() {
	limiters := map[string]*rate.Limiter{}
	var request struct {
		UnixMs int64 `json:"unix_ms"`
		Key    string
		Cost   int
	}
	for input := json.NewDecoder(os.Stdin); input.Decode(&request) == nil; {
		if limiters[request.Key] == nil {
			limiters[request.Key] = rate.NewLimiter(5, 8)
		}
		accept := limiters[request.Key].AllowN(time.UnixMilli(request.UnixMs), request.Cost)
		fmt.Printf("{\"accept\": %t}\n", accept)
	}
}
