package release

import "slices"

// A condaBuild is one exact package on conda-forge.
type condaBuild struct{ name, version, build, sha256 string }

// condaBuilds are the programs that the packages source takes prebuilt.
func condaBuilds() []condaBuild {
	return []condaBuild{
		{"cni-plugins", "1.3.0", "ha8f183a_0",
			"0bc7985c802700112d0e6de90bebf300518a7bf68d2767b5654ce7f90bc98245"},
		{"kubernetes-client", "1.33.4", "hc050d84_0",
			"70e226ee1a834aa3d9d7010cdeebc5f51f52b0c370fb34e62a8ff1c8b4af32a1"},
		{"kubernetes-client", "1.34.0", "h6950dcc_0",
			"a6ea465425d8789a5210839c2ebfc1c8fbd6af5b99c786881229ca8b8d2e579e"},
		{"kubernetes-client", "1.34.3", "h6950dcc_0",
			"1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e"},
		{"kubernetes-helm", "4.2.0", "h519d9b9_0",
			"3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b"},
		{"kubernetes-node", "1.33.4", "hc050d84_0",
			"9b18045f00f969cfd1691a7744bdd536e531c80b01178b73fadfc3fc181cb8aa"},
		{"kubernetes-node", "1.34.0", "h6950dcc_0",
			"464c7f3aa374e023cdb066b32e1715141a8c41c71a9c4c21e3a3e31199cda5cf"},
		{"kubernetes-node", "1.34.3", "h6950dcc_0",
			"d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16"},
		{"kubernetes-server", "1.33.4", "hc050d84_0",
			"a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9"},
		{"kubernetes-server", "1.34.0", "h6950dcc_0",
			"4c17b091d4a19ee33caf4bb0a693f200acdef2509956cbdf400f7fce4b35852a"},
		{"kubernetes-server", "1.34.3", "h6950dcc_0",
			"631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907"},
		{"runc", "1.4.1", "hc050d84_0",
			"6966bf948a415cb97c4858720245dfe7083d9ecbd3a5260671bb65f92c891250"},
		{"traefik", "3.7.1", "h1266ff2_0",
			"3b807f754028a8c3df7e3f3abc88c441b33dc6d85601ec14faaca91b106a448a"},
	}
}

// conda is a package with the programs in dir. For a version that is not listed, the recipe has no origin.
func conda(name, version, dir string, libraries ...Library) Recipe {
	for _, b := range condaBuilds() {
		if b.name == name && b.version == version {
			pinned := &Conda{Package: name, Build: b.build, SHA256: b.sha256, Libraries: libraries}
			return Recipe{Dir: dir, Conda: pinned}
		}
	}
	return Recipe{}
}

// packagedPatches returns the patches of a minor version that the packages source has, its default first.
func (m Minor) packagedPatches() []string {
	patches := []string{m.Components[Kubernetes].Packages}
	for _, b := range condaBuilds() {
		if b.name == "kubernetes-server" && MinorOf(b.version) == m.Name && !slices.Contains(patches, b.version) {
			patches = append(patches, b.version)
		}
	}
	return patches
}
