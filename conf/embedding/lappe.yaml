kind: eigenpairs
sign_flip: true
