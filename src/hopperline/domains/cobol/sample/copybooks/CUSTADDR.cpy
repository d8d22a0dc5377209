      *> Name and address. Copy with REPLACING ==:TAG:== BY a prefix.
       01  :TAG:-CUSTOMER.
           05  :TAG:-ACCOUNT       PIC 9(8).
           05  :TAG:-SURNAME       PIC X(18).
           05  :TAG:-FORENAME      PIC X(12).
           05  :TAG:-STREET        PIC X(28).
           05  :TAG:-TOWN          PIC X(18).
           05  :TAG:-POSTCODE      PIC X(5).
           05  :TAG:-MAIL-FLAG     PIC X.
               88  :TAG:-GONE-AWAY VALUE 'G'.
