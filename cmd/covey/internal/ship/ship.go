// Package ship makes the files that apps name ready to be sent to a mesh.
package ship

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"covey/placement"
)

// Parcel is one file, or one directory as an archive, with its digest.
type Parcel struct {
	placement.File
	// Path is where it was read.
	Path    string
	content *os.File
}

// Content returns the bytes that the digest was taken of.
func (p *Parcel) Content() *io.SectionReader { return io.NewSectionReader(p.content, 0, p.Bytes) }

// Cargo holds the parcels of one request. The zero value is empty.
type Cargo struct {
	// Parcels are in the order in which they were first added.
	Parcels []*Parcel
	byPath  map[string]*Parcel
}

// Add reads the file or directory at a path, which is taken relative to dir. It reads each path once.
func (c *Cargo) Add(dir, typed string) (placement.File, error) {
	path := filepath.Clean(typed)
	name := filepath.Base(path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	key := path + "\x00" + name // "." and "../src" may be one directory, yet unpack differently
	if known := c.byPath[key]; known != nil {
		return known.File, nil
	}
	parcel, err := pack(path, name)
	if err != nil {
		if failure, ok := errors.AsType[*os.PathError](err); ok && failure.Path == path {
			err = failure.Err
		}
		return placement.File{}, fmt.Errorf("cannot ship %s: %w", path, err)
	}
	if c.byPath == nil {
		c.byPath = map[string]*Parcel{}
	}
	c.byPath[key], c.Parcels = parcel, append(c.Parcels, parcel)
	return parcel.File, nil
}

// Close releases every parcel.
func (c *Cargo) Close() {
	for _, parcel := range c.Parcels {
		_ = parcel.content.Close() // nothing in it is kept
	}
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", placement.MaxFileBytes>>20)

func pack(path, name string) (*Parcel, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	parcel := &Parcel{Path: path}
	switch {
	case info.IsDir() && (name == "." || name == ".."):
		parcel.Name, parcel.Unpack = "directory.tar", true
		parcel.content, err = archive(path, "")
	case info.IsDir():
		parcel.Name, parcel.Unpack = name+".tar", true
		parcel.content, err = archive(path, name)
	case !info.Mode().IsRegular():
		err = errors.New("it is neither a regular file nor a directory")
	case info.Size() > placement.MaxFileBytes:
		err = errTooLarge
	default:
		parcel.Name, parcel.Unpack = name, isArchive(name)
		parcel.Executable = !parcel.Unpack && info.Mode()&0o111 != 0
		parcel.content, err = os.Open(path)
	}
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	if parcel.Bytes, err = io.Copy(hash, io.NewSectionReader(parcel.content, 0, placement.MaxFileBytes+1)); err != nil {
		return nil, errors.Join(err, parcel.content.Close())
	}
	parcel.Digest = hex.EncodeToString(hash.Sum(nil))
	return parcel, nil
}

func isArchive(name string) bool {
	return slices.ContainsFunc([]string{".tar", ".tar.gz", ".tgz", ".zip"}, func(suffix string) bool {
		return strings.HasSuffix(strings.ToLower(name), suffix)
	})
}
