<?xml version="1.0" encoding="UTF-8"?>
<CustomField xmlns="http://soap.sforce.com/2006/04/metadata">
    <fullName>Detail__c</fullName>
    <description>The destination&apos;s answer, or the code of the fault.</description>
    <label>Detail</label>
    <length>255</length>
    <type>Text</type>
</CustomField>
