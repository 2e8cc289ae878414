package cluster

import "errors"

func (c *Cluster) writeInventory(string, []*Machine) (string, error) {
	return "", errors.New("hooks with a command are not supported yet")
}
