package main

import (
	"encoding/json"
	"strings"

	"github.com/s3mover/s3mover/mover"
)

// row makes a contender from commands whose words are separated by spaces.
func row(name string, commands ...string) contender {
	c := contender{name: name, ours: strings.HasPrefix(name, "s3mover")}
	for _, command := range commands {
		c.commands = append(c.commands, strings.Fields(command))
	}
	return c
}

func libraryRow(job mover.Job) contender {
	encoded, _ := json.Marshal(job)
	return contender{name: "s3mover, library", ours: true, commands: [][]string{{"BENCH", "-job", string(encoded)}}}
}

// s5cmdRows runs the same commands at each number of workers.
func s5cmdRows(what string, workers []string, commands ...string) []contender {
	var rows []contender
	for _, n := range workers {
		var full []string
		for _, command := range commands {
			full = append(full, "s5cmd --log error --numworkers "+n+" "+command)
		}
		rows = append(rows, row("s5cmd "+what+", "+n+" workers", full...))
	}
	return rows
}

// rcloneRow turns off every check that rclone can do without.
func rcloneRow(transfers, command string) contender {
	return row("rclone, "+transfers+" transfers", "rclone -q --transfers "+transfers+" --checkers "+transfers+
		" --fast-list --no-check-dest --ignore-checksum --use-server-modtime --s3-no-check-bucket --s3-no-head --s3-no-head-object "+command)
}

// workersFor lists the concurrencies that are worth trying on a profile.
func workersFor(p profile) []string {
	if p == onMinIO {
		return []string{"16", "256"}
	}
	return []string{"256", "1024"}
}

func moveRows(p profile) []contender {
	workers := workersFor(p)
	rows := []contender{row("s3mover", "S3MOVER mv S3:src S3:dst"), libraryRow(mover.Job{Kind: mover.Move, Source: "S3:src", Destination: "S3:dst"})}
	rows = append(rows, row("s3mover, "+workers[0]+" threads", "S3MOVER mv --threads "+workers[0]+" S3:src S3:dst"))
	rows = append(rows, s5cmdRows("mv", workers, "mv S3:src/* S3:dst/")...)
	rows = append(rows, s5cmdRows("cp and rm", workers, "cp S3:src/* S3:dst/", "rm S3:src/*")...)
	return append(rows,
		row("mc mv", "mc -q mv -r MC:src/ MC:dst/"),
		row("mc cp and rm, "+workers[1]+" workers", "mc -q cp -r --max-workers "+workers[1]+" MC:src/ MC:dst/", "mc -q rm -r --force MC:src/"),
		rcloneRow(workers[1], "move RCLONE:src RCLONE:dst"))
}

// brief keeps the rows that tell most: ours at its defaults, and s5cmd's own command.
func brief(rows []contender) []contender {
	var kept []contender
	for _, c := range rows {
		if c.name == "s3mover" || strings.HasPrefix(c.name, "s5cmd") && !strings.Contains(c.name, " and ") {
			kept = append(kept, c)
		}
	}
	return kept
}
