package store

// Traits are the ways in which stores differ. Code above a Store goes by these,
// and never by which store it has. The zero value is an object store of which
// nothing is known, so each trait is safe to leave false.
type Traits struct {
	// Directories is true for a file system: a directory exists apart from its files, stays when
	// they are gone, and can hold the hidden, unfinished file of a writer that was killed.
	Directories bool
	// Local is true if other machines may have other files under the same names.
	Local bool
	// Renames is true if the store cannot copy, and Rename moves a file instead.
	Renames bool
	// Links is true if a copy shares its bytes with its source, so that a write to one changes both.
	Links bool
	// Conditions is true if writes and deletes honour the ETag, or the absence, that they expect.
	Conditions bool
	// HidesKeys is true if an object "a" keeps everything under "a/" out of listings.
	HidesKeys bool
	// Versioned is true if a delete keeps the bytes as an older version, and so frees no space.
	Versioned bool
}
