// Package transport gives a node its identity and its one port.
//
// Every TCP connection is TLS 1.3, and its ALPN name says which part of the
// agent gets it. Nodes know each other by certificates from the mesh's
// [Authority]; people and joining hosts know the mesh by the fingerprint in
// their [Token]. The package proves who is calling, and leaves it to its user
// to decide what they may do.
package transport
