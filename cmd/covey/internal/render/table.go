package render

import (
	"strings"
	"unicode/utf8"
)

const columnGap = 2

// Table is rows under headings. A column in which every cell is empty is left out.
type Table struct {
	rows [][]cell
}

type cell struct {
	text  string
	style Style
}

// NewTable returns a table without rows.
func NewTable(headings ...string) *Table {
	t := &Table{}
	t.Row(headings...)
	for column := range headings {
		t.Style(column, Bold)
	}
	return t
}

// Row adds a row with one text for each heading.
func (t *Table) Row(texts ...string) {
	row := make([]cell, len(texts))
	for column, text := range texts {
		row[column].text = strings.ReplaceAll(Safe(text), "\t", " ")
	}
	t.rows = append(t.rows, row)
}

// Style sets the style of one cell in the last row.
func (t *Table) Style(column int, style Style) { t.rows[len(t.rows)-1][column].style = style }

// Table prints a table, or nothing if it has no rows.
func (p *Printer) Table(t *Table) {
	if len(t.rows) == 1 {
		return
	}
	widths := t.widths()
	var text strings.Builder
	for _, row := range t.rows {
		padding := 0
		for column, cell := range row {
			if widths[column] == 0 {
				continue
			}
			if cell.text != "" {
				text.WriteString(strings.Repeat(" ", padding) + p.paint(cell.style, cell.text))
				padding = 0
			}
			padding += widths[column] - utf8.RuneCountInString(cell.text) + columnGap
		}
		text.WriteByte('\n')
	}
	p.write(text.String())
}

func (t *Table) widths() []int {
	widths := make([]int, len(t.rows[0]))
	for _, row := range t.rows[1:] {
		for column, cell := range row {
			if cell.text != "" {
				widths[column] = max(widths[column], utf8.RuneCountInString(cell.text), len(t.rows[0][column].text))
			}
		}
	}
	return widths
}
