// Checks a checkpoint and its proofs with Go's own note and tlog packages. Reads a job as JSON from stdin.
package main

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log"
	"os"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	var job struct {
		Note, Key string
		Leaves    []string
		Proofs    map[int64][]string
		// By the older size, proofs that the tree extends that one.
		Extensions map[int64][]string
	}
	must(0, json.NewDecoder(os.Stdin).Decode(&job))
	opened := must(note.Open([]byte(job.Note), note.VerifierList(must(note.NewVerifier(job.Key)))))

	var stored []tlog.Hash
	read := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	for index, leaf := range job.Leaves {
		stored = append(stored, must(tlog.StoredHashes(int64(index), must(hex.DecodeString(leaf)), read))...)
	}
	size := int64(len(job.Leaves))
	root := must(tlog.TreeHash(size, read))
	if expected := fmt.Sprintf("%s\n%d\n%s\n", opened.Sigs[0].Name, size, root); opened.Text != expected {
		log.Fatalf("the note says %q, not %q", opened.Text, expected)
	}

	for index, hashes := range job.Proofs {
		var proof tlog.RecordProof
		for _, hash := range hashes {
			proof = append(proof, *(*tlog.Hash)(must(hex.DecodeString(hash))))
		}
		leaf := tlog.RecordHash(must(hex.DecodeString(job.Leaves[index])))
		must(0, tlog.CheckRecord(proof, size, root, index, leaf))
	}
	for older, hashes := range job.Extensions {
		var proof tlog.TreeProof
		for _, hash := range hashes {
			proof = append(proof, *(*tlog.Hash)(must(hex.DecodeString(hash))))
		}
		must(0, tlog.CheckTree(proof, size, root, older, must(tlog.TreeHash(older, read))))
	}
	fmt.Println("accepted", len(job.Proofs)+len(job.Extensions), "proofs")
}
