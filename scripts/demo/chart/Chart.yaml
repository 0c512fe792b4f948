apiVersion: v2
name: shop
description: The release that npm start uninstalls
version: 1.0.0
