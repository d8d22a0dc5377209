      * THE MONTH'S PRICES, IN PENCE PER LITRE.  FROM DYD500.
       01  PRC-REC.
           05  PRC-CONTRACT        PIC X.
           05  PRC-BASE            PIC 99V999.
           05  PRC-FAT-STEP        PIC 9V999.
           05  PRC-PROT-STEP       PIC 9V999.
           05  PRC-SEASON          PIC S9V999.
           05  FILLER              PIC X(12).
